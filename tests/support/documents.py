"""Data that makes each built-in template show all that it can."""

from reportlab.pdfgen.canvas import Canvas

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


USAGE = [
    {"label": month, "value": value, "previous": previous}
    for month, value, previous in zip(
        ["Jul", "Aug", "Sep", "Oct", "Nov", "Dec", "Jan", "Feb", "Mar", "Apr", "May", "Jun"],
        (190, 185, 220, 270, 340, 410, 430, 385, 330, 260, 215, 198),
        (None, None, 240, 300, 355, 440, 455, 420, 350, 280, 230, 205),
        strict=True,
    )
]
LOGO = """<svg xmlns="http://www.w3.org/2000/svg" width="260" height="60"><defs>
<linearGradient id="g"><stop stop-color="#0b5d66"/><stop offset="1" stop-color="#5fc4b8"/></linearGradient>
<clipPath id="c"><circle cx="30" cy="30" r="28"/></clipPath></defs>
<rect width="60" height="60" fill="url(#g)" clip-path="url(#c)"/><path d="M34 10 18 34h10l-3 16 17-25H31z" fill="#fff"/>
<text x="68" y="39" font-size="24" font-weight="bold" fill="#0b5d66">Example Energy</text></svg>"""


def bill(rows=3, **more):
    return e_invoice(rows, account="40-118-227", usage=USAGE, usageUnit="kWh", logo="logo.svg") | more


SAMPLES = {
    "bill": bill(40, append="head.pdf"),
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


def form(more_fields=0):
    """With each kind of field, as ReportLab writes them, and no font that is not embedded outside those."""
    canvas = Canvas(None, invariant=True)
    fields = canvas.acroForm
    fields.textfield(name="Full Name", x=50, y=700, width=200, height=20, value="Old name")
    fields.textfield(name="place.city", x=300, y=700, width=100, height=20, value="Bristol")
    fields.textfield(name="notes", x=50, y=600, width=200, height=60, fieldFlags="multiline", maxlen=500)
    fields.textfield(name="code", x=300, y=600, width=100, height=20, fieldFlags="comb", maxlen=5)
    fields.checkbox(name="agreed", x=50, y=550, checked=True, fieldFlags="")
    for x, value in ((50, "Monthly"), (100, "Yearly")):
        fields.radio(name="plan", value=value, x=x, y=500, selected=x == 50, shape="circle", fieldFlags="radio")
    fields.choice(
        name="country", x=50, y=450, width=99, height=20, value="DE", options=[("Germany", "DE"), ("France", "FR")]
    )
    for number in range(more_fields):
        fields.textfield(name=f"f{number}", x=50, y=400 - 25 * number, width=400, height=20)
    canvas.showPage()
    return canvas.getpdfdata()
