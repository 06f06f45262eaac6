# The budgets of the fast paths, on the libraries that are installed under WEFT_PREFIX.

TESTS += gtest/benchmark/test_budgets.sh
