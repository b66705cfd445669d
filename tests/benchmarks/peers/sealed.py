"""A signed, tagged e-invoice from others' tools: factur-x for the XML, Typst for the pages, pyHanko for the signature.

It is spared the XMP that Factur-X needs, and all checks.
"""

import io
import json
import os
from decimal import Decimal

from tests.benchmarks.workloads import TEMPLATES
from tests.support import signing


def maker(font_folder):
    import typst
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.hazmat.primitives.serialization import load_der_private_key
    from facturx.generate_xml import generate_cii_xml
    from pyhanko.pdf_utils.incremental_writer import IncrementalPdfFileWriter
    from pyhanko.sign import fields, signers

    fonts = typst.Fonts(include_system_fonts=False, include_embedded_fonts=False, font_paths=[font_folder])
    compiler = typst.Compiler(TEMPLATES / "sealed_invoice.typ", font_paths=fonts)
    signer = signers.SimpleSigner.load_pkcs12(os.environ["KEY_FILE"], passphrase=signing.PASSWORD.encode())
    key = load_der_private_key(signer.signing_key.dump(), None)
    signer.sign_raw = lambda data, _: key.sign(data, ec.ECDSA(hashes.SHA256()))  # Or the key is parsed each time.
    sealer = signers.PdfSigner(signers.PdfSignatureMetadata("Seal", subfilter=fields.SigSeedSubFilter.PADES), signer)

    def render(data, locale):
        terms, shown = _terms_and_texts(data)
        xml = generate_cii_xml(terms, level="en16931", check_xsd=False, check_schematron=False).decode()
        pdf = compiler.compile(
            sys_inputs={"invoice": json.dumps(shown), "xml": xml}, pdf_standards=["a-3a", "ua-1"], timestamp=0
        )
        writer = IncrementalPdfFileWriter(io.BytesIO(pdf + b"\n"))
        writer._update_meta = lambda: None  # Or the XMP is parsed and written again.
        return sealer.sign_pdf(writer, bytes_reserved=6000).getvalue()

    return render


def _terms_and_texts(data):
    cent, percent, net, lines, cells = Decimal("0.01"), f"{data['taxRate'] * 100}", 0, [], []
    for number, line in enumerate(data["lines"], 1):
        net += (amount := (line["quantity"] * Decimal(line["price"])).quantize(cent))
        values = number, line["description"], line["quantity"], "C62", line["price"], amount, "S", percent
        lines.append(
            {
                f"BT-{term}": str(value)
                for term, value in zip((126, 153, 129, 130, 146, 131, 151, 152), values, strict=True)
            }
        )
        cells += [line["description"], str(line["quantity"]), f"{line['price']:,.2f}", f"{amount:,.2f}"]
    tax = (net * data["taxRate"]).quantize(cent)
    for label, amount in (("Net", net), ("Tax", tax), ("Total", net + tax)):
        cells += [label, "", "", f"{amount:,.2f}"]
    seller, customer = (
        {
            "name": it["name"],
            "addr_l1": it["address"][0],
            "city": it["city"],
            "postcode": it["postcode"],
            "country_code": it["country"],
        }
        for it in (data["seller"], data["customer"])
    )
    heading = {1: data["number"], 2: data["date"], 3: "380", 5: data["currency"], 9: data["dueDate"], 72: data["date"]}
    sums = {106: net, 109: net, 110: tax, 112: net + tax, 115: net + tax}
    terms = {f"BT-{term}": str(value) for term, value in (heading | sums).items()} | {
        "BG-4": seller | {"vat_identifier": data["seller"]["taxId"]},
        "BG-7": customer,
        "BG-23": [{"BT-116": str(net), "BT-117": str(tax), "BT-118": "S", "BT-119": percent}],
        "BG-25": lines,
    }
    return terms, {"number": data["number"], "parties": [*seller.values(), *customer.values()], "cells": cells}
