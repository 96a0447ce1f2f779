"""The full-size networks against PyTorch and timm. PSIGAN_DEVICE=cuda checks a CUDA build."""

import os
import subprocess

import pytest
import torch
from conftest import ROOT
from safetensors.torch import load_file, save_file
from torch_psigan import as_psigan, backward, example, for_psigan, join

DEVICE = os.environ.get("PSIGAN_DEVICE", "cpu")


@pytest.fixture
def networks(tmp_path):
    def run(work, tensors, settings="", device=DEVICE):
        save_file({name: value.contiguous() for name, value in tensors.items()}, tmp_path / "in")
        (tmp_path / "settings").write_text(settings)
        command = [ROOT / "target/debug/examples/paper_networks", work, device]
        subprocess.run([*command, "settings", "in", "out"], cwd=tmp_path, check=True)
        return load_file(tmp_path / "out")

    return run


def miss(found, expected):
    return float((found - expected).norm() / expected.norm())


def clear_of_kinks(generator, critic, batch):
    """Moves each ReLU's threshold off its inputs. Rounding could switch it, and so change a gradient by 1%."""

    def clear(norm, values):
        shifts = torch.linspace(0, 0.01, 21)
        margins = torch.stack([(values + shift).abs().amin((0, 2, 3)) for shift in shifts])
        shift = shifts[margins.argmax(0)]
        norm.bias += shift
        return shift[:, None, None]

    with torch.no_grad():
        fake, resnet = generator(batch["maps"], batch["labels"]), critic.resnet
        maps = torch.cat([fake, batch["truth"], torch.lerp(fake, batch["truth"], batch["mix"].view(-1, 1, 1, 1))])
        hooks = []
        for name, norm in resnet.named_modules():
            if name.endswith(("bn1", "bn2")):
                hooks.append(norm.register_forward_hook(lambda norm, _, values: values + clear(norm, values)))
            elif name.endswith("bn3"):
                block, shortcut = resnet.get_submodule(name[:-4]), []
                hooks.append(
                    block.register_forward_pre_hook(lambda block, x, s=shortcut: s.append(block.downsample(*x)))
                )
                hooks.append(norm.register_forward_hook(lambda norm, _, y, s=shortcut: y + clear(norm, y + s[0])))
        resnet(join(maps, critic.conditioning[0](batch["labels"].repeat(3, 1))))
        for hook in hooks:
            hook.remove()


def test_outputs_loss_and_every_gradient_equal_pytorchs_in_double_precision(networks):
    generator, critic, batch = example(2, 32, seed=1)
    clear_of_kinks(generator, critic, batch)
    assert sum(weights.numel() for weights in generator.parameters()) == 20_612_477
    found = networks("loss", for_psigan(generator, critic, batch))
    batch = {name: value.double() for name, value in batch.items()}
    terms = backward(generator.double(), critic.double(), batch)
    misses = {
        "generated": miss(found["generated"].permute(0, 3, 1, 2), generator(batch["maps"], batch["labels"]).detach())
    }
    misses |= {f"term {at}": miss(found["terms"][at], terms[at]) for at in range(4)}
    for prefix, network in [("generator.", generator), ("critic.", critic)]:
        for name, expected in as_psigan(((name, p.grad) for name, p in network.named_parameters()), prefix).items():
            # Frozen statistics have no gradient. Nor has the last bias, which cancels between the scores.
            assert not found[name][len(expected) :].any()
            if name != "critic.head.1.bias":
                misses[name] = miss(found[name][: len(expected)], expected)
    worst = sorted(misses.items(), key=lambda item: -item[1])
    print(worst[:5], terms)
    assert all(value < 1e-4 for value in misses.values()), worst[:20]


@pytest.mark.skipif(DEVICE == "cpu", reason="needs a GPU")
def test_the_gpu_agrees_with_the_cpu_where_products_are_large_enough_for_tf32(networks):
    tensors = for_psigan(*example(6, 128, seed=1))
    found, expected = (
        {name: value.clone() for name, value in networks("loss", tensors, device=device).items()}
        for device in (DEVICE, "cpu")
    )
    # TF32 keeps ten bits, and that switches some of the critic's ReLUs.
    for prefix, tolerance in [("generated", 5e-3), ("terms", 5e-3), ("generator.", 1e-2), ("critic.", 5e-2)]:
        ours, theirs = (
            torch.cat([side[name].flatten() for name in expected if name.startswith(prefix)])
            for side in (found, expected)
        )
        print(prefix, miss(ours, theirs))
        assert miss(ours, theirs) < tolerance


def test_the_resnet_gives_timms_logits_by_name_and_from_a_file(networks):
    import timm
    from huggingface_hub import hf_hub_download

    torch.manual_seed(1)
    images, name = torch.randn(2, 3, 96, 72), "timm/resnet50.a1_in1k"
    expected = timm.create_model("resnet50.a1_in1k", pretrained=True).eval()(images).detach()
    for source in [name, hf_hub_download(name, "model.safetensors")]:
        settings = f"[critic]\nperiodic = false\npretrained = '{source}'\n"
        found = networks("logits", {"maps": images.permute(0, 2, 3, 1)}, settings)
        assert (found["logits"] - expected).abs().max() < 1e-4
