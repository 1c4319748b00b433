"""Which names say that their value is a secret."""

import re
from enum import Enum
from functools import lru_cache

STEMS = "pass|pwd|pw\\b|secret|token|key|auth|cred|psk|bearer|pepper|salt|[_-]pat\\b|identified by"
"""Every such name holds one of these, in some letter case."""

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SURE = re.compile(
    r"[a-z]*(?:password|passwd|passphrase|secret)|(?:db|require|store|key|user|admin|smtp|ssh)?(?:pass|pwd)"
    r"|(?:bind|root|db)?pw|psk|passcode|masterauth|(?:api|access|app|auth|secret|private|master|signing|encryption|preshared)key"
    r"|(?:api|access|auth)token"
)
_LIKELY = re.compile(
    r"[a-z]*token|tokens|secrets|passwords|pat|pepper|bearer|credentials?|creds|(?:basic)?auth|authorization"
    r"|(?:license|account|client)key|apikeys"
)
# After the secret's word, these name something that only belongs to a secret, as in `token_id`.
_ABOUT = frozenset(
    """
    id ids uid uuid guid sid arn ref name names label title text hint prompt message msg error description
    hash hashed digest sha md checksum fingerprint thumbprint signature sig etag crypt bcrypt encrypted enc ciphertext
    url uri endpoint host domain address addr mint contract path file filename dir location
    type kind format pattern regex regexp re chars charset characters alphabet prefix suffix placeholder
    version rev revision commit algorithm alg method mode field header param class selector icon image
    user username email account client tenant audience issuer scope pub public example sample nonce iv salt
    """.split()  # noqa: SIM905
)
# Anywhere before it, these say that the value is made up, is public by design, or is no longer the secret itself.
_HARMLESS = frozenset(
    """
    example sample dummy fake mock invalid wrong bad expired placeholder
    public pub publishable anon hashed hash encrypted sealed
    """.split()  # noqa: SIM905
)
# Just before `key` or `token`, these name one that opens nothing.
_NO_CREDENTIAL = frozenset(
    """
    cache site primary foreign partition sort row range idempotency dedup lookup object storage store map index unique
    state lock routing message translation locale project issue item node record asset file content query search meta
    gpg pgp host verify verification instrumentation integrity
    page next continuation cursor sync cancel cancellation csrf xsrf design request change
    """.split()  # noqa: SIM905
)


class Naming(Enum):
    """How surely a name is a secret's."""

    NO = "no"
    LIKELY = "likely"
    """Such as `token` and `weather_key`, which also name things that are no secret."""
    SURE = "sure"


@lru_cache(maxsize=1024)
def naming_of(name: str) -> Naming:
    words = [word.lower() for word in _WORD.findall(name)]
    places = [index for index in range(len(words)) if _is_secret_word(words, index, name)]
    if not places:
        return Naming.NO
    before, word, after = words[: places[-1]], words[places[-1]], words[places[-1] + 1 :]
    if not _ABOUT.isdisjoint(after) or not _HARMLESS.isdisjoint(before):
        return Naming.NO
    # In `auth.timeout` and `token.next`, the earlier part only says where the last one belongs.
    in_last_part = len(_WORD.findall(name.rpartition(".")[2])) > len(after)
    if after not in ([], ["value"]) and (not in_last_part or word in ("auth", "authorization", "pat")):
        return Naming.NO
    qualifier = before[-1] if before else ""
    if word in ("key", "token") and qualifier in _NO_CREDENTIAL:
        return Naming.NO
    return Naming.SURE if _SURE.fullmatch(word) or _SURE.fullmatch(qualifier + word) else Naming.LIKELY


def _is_secret_word(words: list[str], index: int, name: str) -> bool:
    word = words[index]
    if word in ("key", "keys"):
        # A bare `key` is a map's or a list item's, unless it is a constant or a variable of the environment.
        return name == "KEY" or (index > 0 and words[index - 1] not in ("self", "this", "data"))
    if word == "salt":
        # Applications keep these secret. The salt of one password's hash is not.
        return name.isupper() and index > 0
    return bool(_SURE.fullmatch(word) or _LIKELY.fullmatch(word))
