"""What each release leaves for later ones to honour. test_upgrade.py holds them to it."""
