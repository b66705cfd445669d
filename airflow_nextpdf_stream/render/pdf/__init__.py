"""Writing PDF objects. What repeats between documents is serialised once a process and then only copied."""
