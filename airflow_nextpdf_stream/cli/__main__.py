from airflow_nextpdf_stream.cli import main

main()
