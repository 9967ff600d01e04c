"""A private certificate authority, by way of the openssl program."""

import subprocess
from pathlib import Path

KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]


def openssl(*arguments: object) -> None:
    subprocess.run(["openssl", *map(str, arguments)], check=True, capture_output=True)


class Authority:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.file = folder / "ca.pem"
        self._key = folder / "ca.key"
        openssl("req", "-x509", *KEY, "-subj", f"/CN={folder.name}", "-keyout", self._key, "-out", self.file)

    def issue(self, name: str, *addresses: str, days: int = 2) -> tuple[Path, Path]:
        """The files of a certificate and its key."""
        certificate, key, request = (self.folder / f"{name}.{ending}" for ending in ("pem", "key", "csr"))
        names = ",".join([f"DNS:{name}", *(f"IP:{address}" for address in addresses)])
        openssl("req", *KEY, "-subj", f"/CN={name}", "-addext", f"subjectAltName={names}", "-keyout", key,
                "-out", request)
        openssl("x509", "-req", "-in", request, "-CA", self.file, "-CAkey", self._key, "-copy_extensions", "copy",
                "-days", days, "-out", certificate)
        return certificate, key
