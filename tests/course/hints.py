"""One test for every checker: right answers pass, and each wrong one gets its own hint.

The right answers are written unlike the folded solutions, which test_notebooks.py tries.
"""


def assert_judges(checker, right, *wrong):
    assert len(right) >= 2
    for answer in right:
        verdict = checker(answer)
        assert verdict.passed, verdict.message
    for answer, hint in wrong:
        verdict = checker(answer)
        assert verdict.status == "wrong", hint
        assert hint in verdict.message, verdict.message
