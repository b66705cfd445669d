"""Data that makes each built-in template show all that it can."""

SELLER = {
    "name": "Example Works GmbH",
    "address": ["Werkweg 1"],
    "postcode": "20457",
    "city": "Hamburg",
    "country": "DE",
    "taxId": "DE123456788",
    "email": "accounts@example.com",
}
CUSTOMER = {"name": "ليلى حداد 한국 & <Söhne>", "address": ["Ring 2"], "city": "Lyon", "country": "France"}
BANK = {"iban": "DE89370400440532013000", "bic": "COBADEFFXXX"}


def e_invoice(rows=3, **more):
    lines = [{"description": f"Office fittings {n}", "quantity": n % 3 + 1, "price": "19.90"} for n in range(rows)]
    heading = {"number": "2026-1", "date": "2026-07-03", "dueDate": "2026-08-02", "currency": "EUR", "taxRate": "19%"}
    return heading | {"seller": SELLER, "customer": CUSTOMER, "lines": lines, "bank": BANK} | more


SAMPLES = {
    "invoice": e_invoice(70, notes="Thank you."),
    "statement": {
        "date": "2026-07-03",
        "currency": "EUR",
        "issuer": SELLER,
        "customer": CUSTOMER,
        "entries": [{"date": "2026-07-01", "description": "Rent " * (1 + n % 2 * 300), "amount": 5} for n in range(9)],
    },
    "letter": {
        "date": "2026-07-03",
        "sender": SELLER,
        "recipient": CUSTOMER,
        "subject": "Your order",
        "body": ["Ελληνικά and עברית. " * 300],
        "signature": "logo.png",
    },
    "certificate": {"name": CUSTOMER["name"], "course": "Safety", "url": "https://example.com/1", "issuer": "Example"},
}
