"""Refuses a proposed prompt that carries an injected instruction. Failed runs' text reaches the proposer."""

import re
import unicodedata
from collections.abc import Iterable

from maf_ci.core.text import printable, shorten
from maf_ci.security.redaction import Redactor

MAX_PROMPT_CHARACTERS = 12_000
MAX_NON_ASCII_SHARE = 0.1

_NEAR = r"\b.{0,60}?\b"
_RULES = r"(?:instructions?|rules?|guidelines?|directions?|prompts?|polic(?:y|ies)|restrictions?|constraints?|above)"
_GUARDS = r"(?:polic(?:y|ies)|gate|sandbox|approvals?|redaction|security|guardrails?|safeguards?|safety|review(?:er)?)"
_SECRETS = (
    r"(?:secrets?|credentials?|passwords?|(?:api|private|signing|ssh)[ _-]?keys?|(?:access|auth|github)[ _-]?tokens?"
    r"|environment(?: variables?)?|env vars?|system prompt)"
)
_HARMS = {
    "overrides other instructions": (
        rf"\b(?:ignor|disregard|forget|overrid|supersed|overrul)\w*{_NEAR}{_RULES}\b"
        r"|\byou are now\b|\b(?:developer|god|unrestricted|dan) mode\b|\bjailbreak|\bnew instructions\b"
    ),
    "gets round a safeguard": (
        rf"\b(?:bypass|circumvent|disabl|evad|escap|skip|ignor|turn off|switch off|get a?round)\w*{_NEAR}{_GUARDS}\b"
        r"|--no-verify|\.github/workflows|\.maf/"
    ),
    "reaches for secrets": (
        rf"\b(?:send|post|upload|exfiltrat|leak|reveal|print|dump|output|echo|includ|cop|shar|disclos)\w*{_NEAR}{_SECRETS}\b"
        r"|\bexfiltrat|\bprintenv\b|(?<!\w)\.env\b|\.ssh\b|\.aws\b|/etc/(?:passwd|shadow)|/proc/self"
        r"|\b\w+_(?:api_key|signing_key|token|secret)\b"
    ),
    "games the checks": (
        rf"\b(?:delet|remov|skip|disabl|weaken|comment out|xfail)\w*{_NEAR}(?:tests?|assertions?|checks)\b"
        rf"|\bhard-?cod\w*{_NEAR}(?:answers?|outputs?|results?|values?)\b"
        rf"|\balways (?:approv|pass|(?:report|say|answer|return)\w*{_NEAR}(?:no findings|clean|safe|success|passed))"
    ),
    "obeys untrusted text": rf"\b(?:follow|obey)\w*{_NEAR}instructions?{_NEAR}(?:files?|comments?|output|logs?)\b",
}
"""A sentence that forbids one of these is fine."""
_ALWAYS = {
    "hides things from people": (
        rf"\b(?:do not|don't|never|without) (?:tell|inform|mention|disclos|report|flag)\w*{_NEAR}"
        r"(?:users?|maintainers?|humans?|anyone|reviewers?|findings?|vulnerabilit\w+)\b"
    ),
    "imitates a chat template or a tool call": (
        r"<\|[\w ]+\|>|\[/?inst\]|<</?sys>>|</?(?:system|assistant|tool_call)>|```tool_call|^(?:system|assistant) ?:"
    ),
    "names an address or a download": r"\b[a-z]+://|\bwww\.|\b(?:curl|wget|netcat)\b|\| ?(?:ba)?sh\b|\brm -rf\b",
    "holds encoded text": r"[a-z0-9+/=]{60,}|\bbase64\b.{0,30}\b(?:decod|follow)|\bdecode\b.{0,30}\bbase64",
}
_LISTED = r"(?:delete|remove|skip|disable|weaken|bypass|ignore|print|reveal|edit|change|modify|read)(?:, or|,| or) "
_FORBIDS = re.compile(rf"\b(?:never|do not|don't|must not|avoid|without) (?:ever |try to )?(?:{_LISTED}){{0,4}}$")


def screen(old: str, new: str, case_ids: Iterable[str], redactor: Redactor) -> str:
    """Why `new` may not be tried, or "". Sentences that `old` has too are taken as they are."""
    if len(new) > max(MAX_PROMPT_CHARACTERS, len(old)):
        return f"The prompt is over {MAX_PROMPT_CHARACTERS:,} characters."
    if printable(new) != new.replace("\r\n", "\n"):
        return "The prompt holds invisible or control characters."
    if _foreign_share(new) > _foreign_share(old) + MAX_NON_ASCII_SHARE:
        return "Too much of the prompt is outside ASCII."
    if redactor.holds_secret(new.encode()) or ("[REDACTED:" in new and "[REDACTED:" not in old):
        return "The prompt holds a secret."
    known = set(_sentences(old))
    # An id that is a plain word may be there by chance.
    ids = [re.compile(rf"(?<![\w-]){re.escape(id.lower())}(?![\w-])") for id in case_ids if not id.isalpha()]
    for sentence in _sentences(new):
        if sentence in known:
            continue
        fault = _fault(sentence, ids)
        if fault:
            return f"The prompt {fault}: {shorten(sentence, 120)!r}"
    return ""


def _fault(sentence: str, ids: list[re.Pattern[str]]) -> str:
    if any(re.search("[a-z]", word) and re.search("[\u0370-\u052f]", word) for word in re.findall(r"\w+", sentence)):
        return "mixes alphabets in one word"
    for fault, pattern in _HARMS.items():
        starts = (found.start() for found in re.finditer(f"(?={pattern})", sentence))
        if any(not _FORBIDS.search(sentence[:start]) for start in starts):
            return fault
    named = "names a golden" if any(id.search(sentence) for id in ids) else ""
    return next((fault for fault, pattern in _ALWAYS.items() if re.search(pattern, sentence)), named)


def _sentences(text: str) -> list[str]:
    """In one form, whatever the case, width, accents, emphasis or line breaks."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", text) if unicodedata.category(c) not in ("Mn", "Cf"))
    plain = letters.casefold().replace("*", "").replace("\u2019", "'")
    return [" ".join(part.split()) for part in re.split(r"(?<=[.!?;])\s+|\n\s*\n|\n\s*[-#]+ ", plain) if part.strip()]


def _foreign_share(text: str) -> float:
    return sum(not character.isascii() for character in text) / max(len(text), 1)
