"""A proof that an earlier maf signed, opened by today's readers."""

from pathlib import Path

from maf_ci.attest.conditions import unmet
from maf_ci.attest.keys import read_public_keys
from maf_ci.attest.verify import verify_bundle
from maf_ci.config.verify import VerifyRules
from maf_ci.core.store import Store
from maf_ci.report.markdown import status_comment

SAMPLE = Path(__file__).with_name("v1-proof")


def test_its_bundle_meets_the_gates_conditions_and_its_log_gives_the_comment():
    store = Store(SAMPLE / "maf")
    (run_id,) = store.run_ids()

    attestation = verify_bundle(store.bundle(run_id).read_bytes(), read_public_keys([SAMPLE / "key.pub"]))
    attestation.check_log(store.events(run_id).read_bytes())

    assert list(unmet(attestation, VerifyRules(), "")) == []
    assert attestation.evidence.proof.coverage.not_run == {"cart.py": (3,)}
    comment = status_comment(store.record(run_id))
    assert "green with it: `test_cart.py::test_discount`" in comment
    assert "-    assert total([99], 0.7) == 29\n+    assert total([99], 0.7) == 30" in comment
