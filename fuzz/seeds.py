"""Writes a few small, valid files for each reader in fuzz/corpus, for the fuzzer to start from."""

import struct
from pathlib import Path

import numpy as np
from astropy.io import fits

TABLES = [
    "# k [h/Mpc] P\n1e-3 100\n0.1 5D3\n10 1.5\n",
    'A title\r\nΩm;Ωb;h;ns;σ8\r\n0,3;0,05;0,7;1;0,8\r\n\r\n"0,2";0,04;0,6;0,9;0,7\r\n',
    'group,redshift,omega_m\n"a, b",0,0.3\nc,1,0.2 # note\nc,1,0.2\n',
    "sim\tz\nx y\t0\nz\t1\n",
]


def snapshot(order: str, labelled: bool, floats: str) -> bytes:
    def record(body: bytes) -> bytes:
        return struct.pack(order + "I", len(body)) + body + struct.pack(order + "I", len(body))

    counts = [2, 3, 0, 0, 0, 0]
    header = struct.pack(
        order + "6I8d2I6I2I4d", *counts, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, *counts, 0, 1, 99, 0.3, 0.7, 0.7
    )
    vectors = np.arange(1, 16, dtype=order + floats)
    blocks = {
        b"HEAD": header.ljust(256, b"\0"),
        b"POS ": vectors.tobytes(),
        b"VEL ": vectors.tobytes(),
        b"ID  ": bytes(20),
        b"MASS": vectors[:2].tobytes(),
    }
    return b"".join(record(name + bytes(4)) * labelled + record(body) for name, body in blocks.items())


def main() -> None:
    tables, snapshots, arrays = folders = [
        Path(__file__).parent / "corpus" / name for name in ("table", "snapshot", "array")
    ]
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
    for number, text in enumerate(TABLES):
        (tables / str(number)).write_bytes(text.encode())
    for number, kind in enumerate([("<", False, "f4"), (">", False, "f8"), ("<", True, "f8"), (">", True, "f4")]):
        (snapshots / str(number)).write_bytes(snapshot(*kind))
    maps = np.arange(40).reshape(2, 4, 5) % 2
    for number, dtype in enumerate(["<f4", ">f8", "f2", "?", ">i2", "u8", "longdouble"]):
        np.save(arrays / str(number), maps[: 1 + number % 2].astype(dtype, "CF"[number % 3 == 1]))  # type: ignore[call-overload,unused-ignore]
    np.savez(arrays / "plain", maps=maps.astype("f4"), other=[1])
    np.savez_compressed(arrays / "packed", maps=maps[0])
    fits.writeto(arrays / "image.fits", maps.astype("u2"), overwrite=True)


if __name__ == "__main__":
    main()
