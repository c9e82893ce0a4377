"""What all suites share: reading and writing HTTP/1, child processes, ports and waiting."""
