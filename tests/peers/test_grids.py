"""psigan's grids against Pylians'."""

import h5py
import hdf5plugin
import MAS_library
import numpy as np
import pytest
import readgadget

SCHEMES = ["NGP", "CIC", "TSC", "PCS"]


def pylians(positions, box, side, scheme, masses=None):
    grid = np.zeros((side,) * 3, np.float32)
    MAS_library.MA(np.ascontiguousarray(positions, np.float32), grid, box, scheme, masses)
    return grid / grid.mean(dtype=float) - 1


def ours(psigan, tmp_path, snapshot, side, scheme, *options):
    psigan("grid", snapshot, "--pixels", side, "--scheme", scheme, *options, "-o", "out.npy")
    return np.load(tmp_path / "out.npy")


def records(path):
    """The contents of a little-endian Fortran file's records."""
    raw, at = path.read_bytes(), 0
    while at < len(raw):
        length = int.from_bytes(raw[at : at + 4], "little")
        yield raw[at + 4 : at + 4 + length]
        at += length + 8


def real_snapshot(data, name):
    """The box, and each particle's position, mass and type."""
    if name.endswith("hdf5"):
        with h5py.File(data / name) as file:
            header = file["Header"].attrs
            kinds = np.repeat([0, 1], header["NumPart_ThisFile"])
            positions = np.concatenate([file[f"PartType{kind}/Coordinates"] for kind in (0, 1)])
            return header["BoxSize"], positions, header["MassTable"][kinds], kinds
    parts = []
    for part in (0, 1):
        found = list(records(data / f"{name}.{part}"))
        labelled = len(found[0]) == 8
        blocks = {label[:4]: block for label, block in zip(found[::2], found[1::2])} if labelled else {}
        header, positions = (blocks[b"HEAD"], blocks[b"POS "]) if labelled else found[:2]
        kinds = np.repeat(np.arange(6), np.frombuffer(header, "<u4", 6))
        masses = np.frombuffer(header, "<f8", 6, 24)[kinds]
        masses[masses == 0] = np.frombuffer(blocks.get(b"MASS", b""), "<f4")
        parts.append((np.frombuffer(positions, "<f4").reshape(-1, 3), masses, kinds))
    return np.frombuffer(header, "<f8", 1, 128)[0], *map(np.concatenate, zip(*parts))


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("name", ["ic1", "test_g2_snap", "snapshot_000.hdf5"])
def test_real_snapshots_grid_as_in_pylians(psigan, tmp_path, data, name, scheme):
    box, positions, masses, kinds = real_snapshot(data / "snapshots", name)
    for side in (16, 24):
        everything = pylians(positions, box, side, scheme, masses.astype("f4"))
        np.testing.assert_allclose(
            ours(psigan, tmp_path, data / "snapshots" / name, side, scheme), everything, rtol=0, atol=1e-4
        )
        dark = ours(psigan, tmp_path, data / "snapshots" / name, side, scheme, "--types", 1)
        np.testing.assert_allclose(dark, pylians(positions[kinds == 1], box, side, scheme), rtol=0, atol=1e-4)


def write_quijote(folder, parts):
    folder.mkdir()
    for index, positions in enumerate(parts):
        with h5py.File(folder / f"snap_004.{index}.hdf5", "w") as file:
            file.create_group("Header").attrs.update(
                BoxSize=1e6,
                Redshift=2.2e-16,
                NumFilesPerSnapshot=len(parts),
                MassTable=[0, 65.6, 0, 0, 0, 0],
                NumPart_ThisFile=np.int32([0, len(positions), 0, 0, 0, 0]),
                NumPart_Total=np.uint32([0, sum(map(len, parts)), 0, 0, 0, 0]),
            )
            blosc = hdf5plugin.Blosc("zstd", 5, hdf5plugin.Blosc.BITSHUFFLE)
            file.create_dataset("PartType1/Coordinates", data=positions, chunks=(65536, 3), **blosc)


@pytest.fixture
def quijote(tmp_path):
    positions = np.random.default_rng(1).uniform(0, 1e6, (8, 70_000, 3)).astype("f4")
    positions = (positions.view("u4") & ~np.uint32(127)).view("f4")
    write_quijote(tmp_path / "snapdir_004", positions)
    return positions.reshape(-1, 3)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_blosc_snapshot_shaped_like_quijotes_grids_as_in_pylians(psigan, tmp_path, quijote, scheme):
    theirs = pylians(quijote, 1e6, 64, scheme)
    np.testing.assert_allclose(ours(psigan, tmp_path, "snapdir_004/snap_004", 64, scheme), theirs, rtol=0, atol=1e-4)
    slabs = ours(psigan, tmp_path, "snapdir_004", 64, scheme, "--slabs", 16, "--axis", 1)
    np.testing.assert_allclose(slabs, theirs.reshape(64, 16, 4, 64).mean(2).swapaxes(0, 1), rtol=0, atol=1e-4)


@pytest.mark.parametrize("name", ["NumPart_ThisFile", "NumPart_Total"])
def test_a_header_that_claims_too_much_is_refused(psigan, tmp_path, quijote, name):
    with h5py.File(tmp_path / "snapdir_004/snap_004.0.hdf5", "r+") as file:
        file["Header"].attrs[name] = np.uint64([0, 2**40, 0, 0, 0, 0])
    assert "header claims 1099511627776" in psigan("grid", "snapdir_004", "--pixels", 8, "-o", "out.npy", code=2)


def test_a_truncated_part_is_refused(psigan, tmp_path, quijote):
    part = tmp_path / "snapdir_004/snap_004.5.hdf5"
    part.write_bytes(part.read_bytes()[:-1000])
    assert part.name in psigan("grid", "snapdir_004", "--pixels", 8, "-o", "out.npy", code=2)


def test_a_part_that_was_not_fully_written_is_refused(psigan, tmp_path, quijote):
    with h5py.File(tmp_path / "snapdir_004/snap_004.5.hdf5", "r+") as file:
        file["PartType1/Coordinates"][-1000:] = 0
    assert "not fully written" in psigan("grid", "snapdir_004", "--pixels", 8, "-o", "out.npy", code=2)


def test_swifts_lengths_get_their_h(psigan, tmp_path):
    with h5py.File(tmp_path / "swift.hdf5", "w") as file:
        file.create_group("Header").attrs.update(
            BoxSize=[100.0] * 3, Redshift=[0.0], NumPart_ThisFile=[0, 9, 0, 0, 0, 0, 0]
        )
        file.create_group("Units").attrs["Unit length in cgs (U_L)"] = [3.08567758e24]
        file.create_group("Cosmology").attrs["h"] = [0.68]
        file["PartType1/Coordinates"], file["PartType1/Masses"] = (
            np.random.default_rng(1).uniform(0, 100, (9, 3)),
            np.ones(9, "f4"),
        )
    assert "a box of 68" in psigan("grid", "swift.hdf5", "--pixels", 8, "-o", "out.npy")


def test_pylians_reads_our_snapshots(psigan, tmp_path):
    psigan("simulate", "--particles", 16, "--box-size", 64, "--redshift", 0.5, "--seed", 1, "-o", "box")
    snapshot = str(tmp_path / "box/snapshot_z0.5.hdf5")
    header = readgadget.header(snapshot)
    assert (header.boxsize, header.redshift, header.nall[1], header.omega_m) == (64e3, 0.5, 16**3, 0.3175)
    assert sorted(readgadget.read_block(snapshot, "ID  ", [1])) == list(range(1, 16**3 + 1))
    theirs = pylians(readgadget.read_block(snapshot, "POS ", [1]), 64e3, 16, "PCS")
    np.testing.assert_allclose(ours(psigan, tmp_path, snapshot, 16, "PCS"), theirs, rtol=0, atol=1e-4)
