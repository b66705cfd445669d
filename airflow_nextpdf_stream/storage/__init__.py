"""Publishing: the committer, and one client for each kind of destination."""
