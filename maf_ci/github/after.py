"""The action's last step. It settles a status that a killed run left pending, and otherwise does nothing."""

import os
import re


def main() -> None:
    """The runner hands back what `Runner.note_pending` saved."""
    noted = os.environ.get("STATE_pending", "")  # noqa: SIM112 - the runner spells it so
    if not noted:
        return
    # Nearly every job ends above, and should not wait for these.
    from maf_ci.github.client.api import connect
    from maf_ci.github.client.runner import Runner
    from maf_ci.github.publish.statuses import settle

    runner = Runner()
    with runner.warn_on_failure("maf could not settle its status"):
        # A status against another branch than the default one ends in that branch's name.
        for commit, context in re.findall(r"(\w+):(\S+(?: \(\S+\))?)", noted):
            settle(runner, connect(runner), commit, context)


if __name__ == "__main__":
    main()
