"""The kinds of fault that the static scanners share, and the remedy for each."""

REMEDIES = {
    "code-injection": "Parse the value as data, or pick from a fixed table, instead of running it.",
    "command-injection": "Pass the program and its arguments as a list, with no shell.",
    "hardcoded-password": "Read it from the environment or a secret store.",
    "insecure-configuration": "Use the safe setting, or keep this one out of production code.",
    "insecure-transport": "Use an encrypted protocol, in a current version.",
    "path-traversal": "Resolve the path and check that it stays inside the intended folder.",
    "sql-injection": "Keep the query constant and pass values as bound parameters.",
    "tls-verification": "Keep verification on; to trust a private authority, pass its certificate.",
    "unsafe-deserialization": "Use a format that holds only data, such as JSON, or the library's safe loader.",
    "unsafe-xml": "Parse untrusted XML with defusedxml.",
    "weak-cryptography": "Use a current algorithm and key size, or mark a checksum `usedforsecurity=False`.",
    "xss": "Leave escaping to the template engine.",
}
