"""Where rendering runs: in the calling process, or in a pool of workers with limits."""
