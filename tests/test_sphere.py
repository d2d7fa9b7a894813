"""The paper's theory: the sphere of equally accurate scores, and the risk of a wrong sign."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import calibrant as cb
from calibrant.core import sphere


def pair(n, r, rng):
    """A gold vector, and an outcome whose correlation with it is exactly r."""
    gold = sphere.unit(rng.normal(size=n))
    return gold, sphere.sample(gold, r, 1, rng)[0]


def test_three_rows_have_just_the_papers_two_vectors():
    gold, outcome = np.array([0.816, -0.408, -0.408]), np.array([-0.211, -0.577, 0.788])
    q, r = np.cos(np.radians(30)), np.cos(np.radians(105))
    drawn = np.unique(sphere.sample(gold, q, 50, np.random.default_rng(0)).round(3) + 0, axis=0)
    np.testing.assert_allclose(drawn, [[0.707, -0.707, 0], [0.707, 0, -0.707]], atol=1e-3)
    naive = drawn @ outcome
    np.testing.assert_allclose(naive, [0.259, -0.707], atol=2e-3)
    assert naive.mean() == pytest.approx(q * r, abs=1e-3)
    assert cb.sign_risk(3, q, r, sampling="none") == 0.5
    assert cb.sign_risk(3, 0.99, r, sampling="none") == 0


@pytest.mark.parametrize(("n", "q", "r"), [(5, 0.3, 0.6), (14, 0.57, -0.497), (60, 0.4, 0.2)])
def test_points_on_the_sphere_average_qr_and_turn_the_sign_as_often_as_predicted(n, q, r):
    rng = np.random.default_rng(n)
    gold, outcome = pair(n, r, rng)
    scores = sphere.sample(gold, q, 100_000, rng)
    np.testing.assert_allclose(scores @ gold, q, atol=1e-12)
    np.testing.assert_allclose(np.linalg.norm(scores, axis=1), 1, atol=1e-12)
    naive = scores @ outcome
    assert naive.mean() == pytest.approx(q * r, abs=4 * naive.std() / np.sqrt(len(naive)))
    assert np.mean(naive * r < 0) == pytest.approx(
        cb.sign_risk(n, q, r, sampling="none"), abs=0.006
    )


@pytest.mark.parametrize(("n", "q", "r"), [(4, 0.5, 0.3), (14, 0.57, -0.497), (200, 0.3, 0.2)])
def test_closed_form_equals_the_papers_integral(n, q, r):
    c2 = (q * r) ** 2 / (1 - r**2)

    def integrand(root):  # t = root², which removes the pole of the density at zero
        return 2 * stats.norm.pdf(root) * special.chdtr(n - 3, (1 - q**2 - c2) / c2 * root**2)

    paper = integrate.quad(integrand, 0, 12, epsabs=1e-14, epsrel=1e-13)[0] / 2
    assert cb.sign_risk(n, q, r, sampling="none") == pytest.approx(paper, abs=1e-12)


@pytest.mark.parametrize(
    ("n", "q", "r", "sampling", "expected", "within"),
    [
        (14, 0.57, -0.497, "none", 0.0894101567, 1e-10),
        (14, 0.57, -0.497, "exact", 0.1178856, 1e-7),
        (14, 0.57, -0.497, "soper", 0.1191732, 1e-7),
        (14, 0.57, -0.497, "population", 0.1531, 1e-4),
        (20, 0.5, 0.37, "none", 0.1718178389, 1e-10),
        (20, 0.5, 0.37, "exact", 0.1817297, 1e-7),
        (20, 0.5, 0.37, "soper", 0.1822294, 1e-7),
        (100, 0.57, -0.497, "none", 2.3291e-5, 1e-9),
        (100, 0.57, -0.497, "exact", 0.00043995, 1e-8),
        (100, 0.5, 0.37, "none", 0.011023228, 1e-9),
        (100, 0.5, 0.37, "exact", 0.0180171, 1e-7),
    ],
)
def test_the_papers_two_studies(n, q, r, sampling, expected, within):
    assert cb.sign_risk(n, q, r, sampling=sampling) == pytest.approx(expected, abs=within)


@pytest.mark.parametrize(
    ("n", "q", "r"),
    [
        (3, 0.8, 0.3),
        (4, 0.2, 0.9),
        (7, 0.95, 0.1),
        (300, 0.3, 0.2),
        (1e5, 0.05, 0.1),
        (5e6, 0.002, 0.3),
    ],
)
def test_exact_risk_equals_the_integral_over_fishers_density(n, q, r):
    def density(z):  # of atanh of a sample correlation, up to a constant
        series = special.hyp2f1(0.5, 0.5, n - 0.5, (1 + q * np.tanh(z)) / 2)
        return np.sqrt(np.cosh(z)) * series * np.exp((1.5 - n) * np.log(np.cosh(z - np.arctanh(q))))

    def risk(z):
        return density(z) * sphere.fixed_risk(*np.array([n, np.tanh(z), r]))

    ends = np.arctanh(q) + np.array([-1, 1]) * (10 / np.sqrt(n) + 60 / n)
    kinks = np.clip(np.array([-1, 0, 1]) * np.arccosh(1 / r), *ends)
    top, bottom = (integrate.quad(f, *ends, points=kinks, limit=200)[0] for f in (risk, density))
    assert cb.sign_risk(n, q, r) == pytest.approx(top / bottom, rel=1e-5)


def test_sopers_density_approaches_fishers():
    n, q = np.array([1e3, 1e5, 5e6]), np.array([0.2, 0.03, 0.004])
    np.testing.assert_allclose(
        cb.sign_risk(n, q, 0.2, sampling="soper"), cb.sign_risk(n, q, 0.2), rtol=0.02
    )


@pytest.mark.parametrize("sampling", ["none", "exact", "population"])
def test_risk_falls_with_n_and_with_q(sampling):
    risk = cb.sign_risk(
        np.arange(4, 60)[:, None], np.linspace(0.05, 0.85, 17), 0.3, sampling=sampling
    )
    assert (np.diff(risk, axis=0) < 0).all()
    assert (np.diff(risk, axis=1) < 0).all()


@pytest.mark.parametrize("sampling", ["none", "exact", "soper", "population"])
def test_risk_is_a_probability_at_the_edges(sampling):
    n, q, r = np.meshgrid([3, 4, 10, 1e7], [1e-9, 0.1, 0.999999, 1], [-1, -1e-9, 0, 0.5, 1])
    risk = cb.sign_risk(n, q, r, sampling=sampling)
    assert ((risk >= 0) & (risk <= 0.5 + 1e-9)).all()
    assert isinstance(cb.sign_risk(10, 0.5, 0.5, sampling=sampling), float)


def test_bounds_are_reached_and_never_passed():
    rng = np.random.default_rng(1)
    score, outcome = pair(4, 0.6, rng)
    golds = sphere.sample(score, 0.7, 5_000, rng)
    found = golds @ outcome
    np.testing.assert_allclose(sphere.bounds(0.6, 0.7), [found.min(), found.max()], atol=1e-4)
    both = golds @ sphere.sample(outcome, 0.9, 2_000, rng).T
    np.testing.assert_allclose(sphere.bounds(0.6, 0.7, 0.9), [both.min(), both.max()], atol=1e-3)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [((2, 0.5, 0.3), "n must"), ((9, 0, 0.3), "q must"), ((9, 1.2, 0.3), "q must"),
     ((9, 0.5, -1.1), "r must"), ((9, np.nan, 0.3), "q must"), ((9, "high", 0.3), "numbers")],
)  # fmt: skip
def test_values_out_of_range_are_refused(arguments, named):
    with pytest.raises(cb.CalibrantError, match=named):
        cb.sign_risk(*arguments)
