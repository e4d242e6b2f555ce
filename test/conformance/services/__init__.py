"""The programs that the tests run against, each on loopback with a directory of its own."""
