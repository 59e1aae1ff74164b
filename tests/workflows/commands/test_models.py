def test_a_rollback_restores_the_earlier_champion(trained):
    (first,) = trained.versions()
    trained.job("models", "--promote", trained.cloned(first, "v2"))
    assert f"{first} is now the champion" in trained.job("models", "--rollback")


def test_the_first_champion_cannot_be_rolled_back(trained):
    assert "no earlier champion" in trained.job("models", "--rollback", expect=2)
