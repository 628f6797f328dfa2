"""Analysis of logs: SQL, the audit, comparisons and the report's figures."""
