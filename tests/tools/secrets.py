"""Secret-shaped values, assembled so that the repository holds none."""

import base64
import random

AWS_KEY = "AKIA" + "QX7Z" + "P2M4" + "N6R3" + "T5WY"
KEY_LINES = [base64.b64encode(random.Random(seed).randbytes(48)).decode() for seed in range(12)]
PRIVATE_KEY = "\n".join(["-----BEGIN " + "PRIVATE KEY-----", *KEY_LINES, "-----END " + "PRIVATE KEY-----", ""])


def database_url(password):
    return f"postgres://app:{password}" + "@db.internal/app"
