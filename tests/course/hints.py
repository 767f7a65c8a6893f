"""One test for every checker: the solution passes, and each wrong answer gets its own hint."""


def assert_judges(checker, solution, *wrong):
    verdict = checker(solution)
    assert verdict.passed, verdict.message
    for answer, hint in wrong:
        verdict = checker(answer)
        assert verdict.status == "wrong", hint
        assert hint in verdict.message
