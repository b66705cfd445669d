"""The values, ports and rules of a run. Nothing here does I/O or imports the rest of the package."""
