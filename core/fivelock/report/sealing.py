"""Signing a whole PDF with the workspace's key. No network is used, so the time of signing is the signer's own word."""

import io
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from asn1crypto import keys, x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509 import CertificateBuilder, KeyUsage, Name, NameAttribute, NameOID
from pyhanko.pdf_utils.extensions import DeveloperExtension
from pyhanko.pdf_utils.incremental_writer import IncrementalPdfFileWriter
from pyhanko.sign import fields, signers
from pyhanko_certvalidator.registry import SimpleCertificateStore


class _Writer(IncrementalPdfFileWriter):
    """pyHanko declares a file with an Ed25519 signature to be PDF 2.0, and PDF/A-3 is PDF 1.7."""

    def ensure_output_version(self, version: tuple[int, int]) -> None:
        pass

    def register_extension(self, ext: DeveloperExtension) -> None:
        if ext.base_version != "/2.0":
            super().register_extension(ext)


def _certificate(key: Ed25519PrivateKey) -> x509.Certificate:
    """A PDF signature needs a certificate. This one only carries the key, and is the same in every report."""
    name = Name([NameAttribute(NameOID.COMMON_NAME, "Fivelock workspace")])
    signing_only = KeyUsage(True, True, False, False, False, False, False, False, False)
    certificate = (
        CertificateBuilder(name, name, key.public_key(), serial_number=1)
        .not_valid_before(datetime(2000, 1, 1, tzinfo=UTC))
        .not_valid_after(datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC))  # RFC 5280: no expiry
        .add_extension(signing_only, critical=True)
        .sign(key, None)
    )
    return x509.Certificate.load(certificate.public_bytes(Encoding.DER))


def seal(pdf: bytes, key: Ed25519PrivateKey) -> bytes:
    private = keys.PrivateKeyInfo.load(key.private_bytes(Encoding.DER, PrivateFormat.PKCS8, NoEncryption()))
    signer = signers.PdfSigner(
        signers.PdfSignatureMetadata("Fivelock", md_algorithm="sha512", subfilter=fields.SigSeedSubFilter.PADES),
        signers.SimpleSigner(_certificate(key), private, SimpleCertificateStore()),  # type: ignore[no-untyped-call]
    )
    # pyHanko starts an event loop, which it cannot do in a thread that has one, such as a notebook's.
    with ThreadPoolExecutor(1) as thread:
        signed: io.BytesIO = thread.submit(signer.sign_pdf, _Writer(io.BytesIO(pdf))).result()
    return signed.getvalue()
