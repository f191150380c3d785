"""Plays back the replies of the recorded drill. A model wrote them beforehand, knowing the answer: this is a script."""

import json
import os
import re
import sys

LOG, DATABASE, TIMELINE = "files/logs/orders.log", "files/notes/database.md", "files/notes/timeline.md"
DIFF, FINANCE, STANDUP = "files/config/ledger-export.diff", "files/notes/finance-request.md", "files/notes/standup.md"


def cause(claim, path=None, quote=None):
    return {"kind": "descend", "claim": claim, "evidence": [{"path": path, "quote": quote}] if path else []}


def bedrock(category, reason, path=None, quote=None):
    return cause(None, path, quote) | {"kind": "bedrock", "category": category, "reason": reason}


def refuted(claim):
    return {"refuted": True, "deeper_claim": claim, "reason": "The bank asks for a complete file, not for a lock."}


UPHELD = {"refuted": False, "reason": "It is in the agreement, and why the bank wants it changes nothing here."}
BANK = "The agreement with the bank demands a complete settlement file by 03:00 UTC."
EXACT = "Finance required an export that misses no order, after one from the replica missed 14."

# Each round: the question, three answers of which the judge prefers the first, and the skeptics if it is a bedrock.
ROUNDS = [
    (
        "What stops an order between 02:00 and 02:40 UTC?",
        cause(
            "The orders service runs out of database connections.", LOG, "timed out waiting for a database connection"
        ),
        cause("The new checkout page is too heavy for old phones.", STANDUP, "Its bundle is 300 KB larger"),
        cause("The payment provider is down at night.", TIMELINE, "The payment provider reported an outage"),
    ),
    (
        "Why are all 40 connections in use when traffic is so low?",
        cause(
            "They all wait for a table lock that the ledger export holds.", DATABASE, "The lock was held by pid 8841"
        ),
        cause("A pool of 40 is too small for two continents."),
        cause("Connections are kept for 30 seconds before they time out.", LOG, "503 30002ms"),
    ),
    (
        "Why does an export hold a lock that blocks new orders?",
        cause(
            "On 10 March it was moved to the primary and made to lock the table.",
            DIFF,
            "LOCK TABLE orders IN SHARE MODE",
        ),
        cause("Whoever scheduled it assumed that nobody shops then.", FINANCE, "There is no traffic at 02:00"),
        bedrock("empirical", "The lock was seen in pg_stat_activity."),
    ),
    (
        "Why was the export moved and given a lock?",
        bedrock("prior-decision", "It was settled in FIN-212.", FINANCE, "Decision: export from the primary"),
        cause("Nobody reviews changes to nightly jobs."),
        cause("The export was changed so that it locks the table."),
        [refuted(EXACT), refuted(EXACT), {"refuted": False, "reason": "The decision is on record."}],
    ),
    (
        "Why can a few late orders not go into the next day's export?",
        cause(BANK, FINANCE, "requires a complete settlement file by 03:00 UTC each day"),
        cause("Finance wants to avoid another remark from the auditors.", FINANCE, "The auditors raised it."),
        bedrock("stated-value", "Finance prefers exact figures."),
    ),
    (
        "Why must the file be complete by that hour?",
        bedrock(
            "external-rule", "It is a clause of a contract.", FINANCE, "agreement with the acquiring bank, clause 9.3"
        ),
        cause("Banks settle in daily cycles."),
        bedrock("constraint", "Each missing order costs a penalty.", FINANCE, "penalty for each missing order"),
        [UPHELD] * 3,
    ),
]

prompt = sys.stdin.buffer.read().decode()
role, slot = os.environ["RALPH_ROLE"], int(os.environ["RALPH_SLOT"])
played = ROUNDS[int(os.environ["RALPH_ROUND"]) - 1]
if role == "question":
    reply = {"question": played[0]}
elif role == "answer":
    reply = played[slot]
elif role == "skeptic":
    reply = played[4][slot - 1]
else:  # the options are shuffled
    best = re.escape(played[1]["claim"] or played[1]["reason"])
    reply = {"choice": int(re.search(rf"^(\d)\. \[.*{best}", prompt, re.M)[1]), "deeper": True}
print(json.dumps(reply))
