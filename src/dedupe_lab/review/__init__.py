"""What people do with a store: verdicts, corrections, replays and audits."""
