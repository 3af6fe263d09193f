from cbof.benchmarks.kernel import measure


def test_every_stock_form_computes_the_same_histogram():
    for shape in ((16, 8, 2, 6), (16, 8, 1, 4)):
        assert measure(shape, rounds=1)["difference"] < 1e-5
