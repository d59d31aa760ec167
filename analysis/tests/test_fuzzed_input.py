import fuzzing


def test_damaged_input_is_read_or_refused(tmp_path):
    was_read = [fuzzing.survive(seed, tmp_path) for seed in range(300)]
    assert 50 < sum(was_read) < 250  # or the damage is too mild or too gross to prove anything
