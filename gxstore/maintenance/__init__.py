"""Operations on one stored run: verify, repair, fork, compact and audit."""
