"""A private certificate authority."""

import subprocess
from pathlib import Path

from .installation import give_to_server


class Authority:
    """Keeps its files in `folder`; clients trust `certificate`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.certificate, self._key = self._create("authority", "tidemark test authority")

    def issue(self, *names: str) -> tuple[Path, Path]:
        """A certificate and its key, for names such as "DNS:localhost" and "IP:127.0.0.1"."""
        names = names or ("DNS:localhost", "IP:127.0.0.1")
        host = names[0].partition(":")[2]
        return self._create(host, host, "-CA", str(self.certificate), "-CAkey", str(self._key),
                            "-addext", "basicConstraints=CA:FALSE",
                            "-addext", f"subjectAltName={','.join(names)}")

    def _create(self, stem: str, subject: str, *options: str) -> tuple[Path, Path]:
        certificate, key = self.folder / f"{stem}.crt", self.folder / f"{stem}.key"
        subprocess.run(["openssl", "req", "-x509", "-nodes", "-days", "2", "-newkey", "ec",
                        "-pkeyopt", "ec_paramgen_curve:prime256v1", "-subj", f"/CN={subject}",
                        "-out", str(certificate), "-keyout", str(key), *options],
                       check=True, capture_output=True)
        return give_to_server(certificate), give_to_server(key)
