"""Runs the nightly example and its relay under a real Airflow, on generated jobs, with SQLite and a local folder."""

import argparse
import json
import random
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

DAGS = Path(__file__).resolve().parents[1]
DAG_ID = "nightly_invoices"

CUSTOMERS = [
    ("Sample Laboratories Ltd", ["5 Mill Lane", "Cork T12 X2Y3", "Ireland"], "en-IE"),
    ("Müller & Söhne GmbH", ["Königstraße 8", "70173 Stuttgart"], "de-DE"),
    ("Librairie de l’Été", ["12 rue des Écoles", "75005 Paris"], "fr-FR"),
    ("Cerámica Muñoz S.L.", ["Calle Mayor 3", "46001 València"], "es-ES"),
]
GOODS = [("Pressure sensor", 240), ("Mounting bracket", 19.9), ("Shielded cable, by the metre", 1.29), ("Manual", 24)]


def jobs(count: int, day: str) -> list[dict[str, object]]:
    chance = random.Random(0)
    made: list[dict[str, object]] = []
    for number in range(1001, 1001 + count):
        name, address, locale = chance.choice(CUSTOMERS)
        goods = chance.sample(GOODS, chance.randint(1, len(GOODS)))
        data = {
            "number": str(number),
            "date": day,
            "currency": "EUR",
            "taxRate": 0.19,
            "seller": {"name": "Example Instruments GmbH", "address": ["Hafenstraße 14", "20457 Hamburg"]},
            "customer": {"name": name, "address": address},
            "lines": [{"description": it, "quantity": chance.randint(1, 12), "price": price} for it, price in goods],
        }
        made.append({"template": "invoice", "data": data, "locale": locale, "output": f"invoice-{number}.pdf"})
    return made


def main(count: int, folder: Path) -> None:
    # The tests' Airflow, which listens on loopback alone, and their webhook, which checks signatures.
    sys.path.insert(0, str(DAGS.parent))
    from tests.support.airflow import airflow_cluster
    from tests.support.webhook import SECRET, webhook_receiver

    print(f"Starting Airflow in {folder / 'airflow'} ...", flush=True)
    with webhook_receiver() as webhook:
        connection = {"conn_type": "http", "host": webhook.url, "password": SECRET}
        settings = {"AIRFLOW_VAR_INVOICES_FOLDER": folder, "AIRFLOW_CONN_DOCUMENTS_WEBHOOK": json.dumps(connection)}
        with airflow_cluster(folder / "airflow", DAGS, settings) as airflow:
            day = datetime.now(UTC).date().isoformat()
            export = folder / "exports" / day / "invoices.jsonl"
            export.parent.mkdir(parents=True, exist_ok=True)
            export.write_text("".join(json.dumps(job) + "\n" for job in jobs(count, day)))

            print(f"Running {DAG_ID} on {count:,} jobs ...", flush=True)
            airflow.unpause("relay_events")
            airflow.unpause(DAG_ID)
            run_id = airflow.wait(lambda: airflow.runs(DAG_ID), "today's run")[0]["dag_run_id"]
            airflow.wait_for_run(DAG_ID, run_id)
            log = airflow.task_log(DAG_ID, run_id).splitlines()
            print(*(f"  {line}" for line in log if line.startswith("run ") or line.endswith("jobs/s")), sep="\n")

            print("Relaying their events to a signed webhook ...", flush=True)
            airflow.wait(lambda: len(set(webhook.event_ids)) == count, "the events")
            print(f"  {count:,} events arrived, such as {json.dumps(webhook.events[0])}")
    print(f"The PDFs are in {folder / 'documents' / day}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1000, help="how many invoices (default: 1000)")
    parser.add_argument("--folder", type=Path, help="an empty folder to work in (default: a new temporary one)")
    arguments = parser.parse_args()
    if arguments.jobs < 1:
        parser.error("--jobs must be 1 or more")
    if arguments.folder and any(arguments.folder.glob("*")):
        parser.error(f"{arguments.folder} is not empty")
    main(arguments.jobs, (arguments.folder or Path(tempfile.mkdtemp(prefix="nextpdf-demo-"))).resolve())
