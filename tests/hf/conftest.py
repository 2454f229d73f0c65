def pytest_configure(config):
    config.addinivalue_line("markers", "slow: set by transformers on some of its own tests")
