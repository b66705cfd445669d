"""Prints the JSON Schema of layout templates."""

import json

from airflow_nextpdf_stream.render.layout.language import json_schema

if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=1))
