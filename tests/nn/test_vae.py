import pytest
import torch
from torch.distributions import Normal

from sklearn_fcx import FCXPreprocessor
from sklearn_fcx.nn import FCX_VAE


@pytest.fixture
def d(loans):
    return FCXPreprocessor(immutable_features=["sex"]).fit(loans[0])


@pytest.fixture
def x(d, loans):
    return torch.tensor(d.transform(loans[0][:6])).float()


@pytest.mark.parametrize("architecture", ["published", "residual"])
def test_forward_gives_draws_that_keep_the_immutables(d, x, architecture):
    out = FCX_VAE(10, 4, d, architecture=architecture, mc_samples=3)(x, torch.ones(6))
    assert out["mc_samples"] == len(out["z"]) == len(out["x_pred"]) == 3
    assert out["em"].shape == out["ev"].shape == out["z"][0].shape == (6, 4)
    assert ((out["ev"] > 0.5) & (out["ev"] < 1.5)).all()
    assert all(torch.equal(draw[:, 8:], x[:, 8:]) for draw in out["x_pred"])
    assert not torch.equal(out["z"][0], out["z"][1])


def test_the_published_network_has_the_published_shapes(d, x):
    vae = FCX_VAE(10, 4, d)
    widths = [layer.out_features for layer in vae.encoder_mean if hasattr(layer, "out_features")]
    assert widths == [20, 16, 14, 12, 4]
    assert vae.encoder(torch.cat([x, torch.ones(6, 1)], 1))[0].shape == (6, 4)
    assert vae.decoder(torch.ones(6, 5)).shape == (6, 10)
    assert FCX_VAE(8, 4, d).decoder(torch.ones(6, 5)).shape == (6, 8)
    assert vae.encoded_continuous_feature_indexes == [0, 1]
    assert vae.encoded_categorical_feature_indexes == [[2, 3, 4], [5, 6, 7], [8, 9]]
    assert (vae.encoded_start_cat, vae.data_size, vae.encoded_size) == (2, 10, 4)


def test_the_residual_decoder_emits_rows_that_could_exist(d, x):
    vae = FCX_VAE(10, 4, d, architecture="residual")
    rows = vae.decoder(30 * torch.randn(6, 6, generator=torch.Generator().manual_seed(0)), x)
    assert not torch.equal(rows, x)
    assert set(rows[:, 2:].flatten().tolist()) == {0, 1}
    assert (rows[:, 2:].sum(1) == 3).all()
    assert torch.allclose(rows[:, 0] * 39, (rows[:, 0] * 39).round(), atol=1e-4)
    with pytest.raises(TypeError, match=r"decoder\(z, x\)"):
        vae.decoder(torch.ones(6, 6))


def test_the_count_of_immutables_applies_only_if_d_has_none(d, x, loans):
    assert FCX_VAE(10, 4, d, immutables=-3).immutables == -1
    vae = FCX_VAE(10, 4, FCXPreprocessor().fit(loans[0]))
    draw = vae(x, torch.ones(6))["x_pred"][0]
    assert torch.equal(draw[:, 5:], x[:, 5:])
    assert (draw[:, :5] != x[:, :5]).all()


def test_sampling_and_likelihood_read_logvar_as_a_variance(d):
    vae = FCX_VAE(10, 4, d, generator=torch.Generator().manual_seed(0))
    mean, variance = torch.full((5000, 2), 3.0), torch.full((5000, 2), 4.0)
    z = vae.sample_latent_code(mean, variance)
    assert (z.mean().item(), z.std().item()) == pytest.approx((3, 2), abs=0.1)
    assert torch.allclose(vae.normal_likelihood(z, mean, variance), Normal(3, 2).log_prob(z).sum(1))


def test_compute_elbo_scores_a_draw_and_can_undo_the_scaling(d, x, loans):
    vae, classifier = FCX_VAE(10, 4, d), lambda rows: rows[:, :2]
    likelihood, kl, same, draw, labels = vae.compute_elbo(x, torch.ones(6), classifier)
    assert likelihood.item() == pytest.approx(-(draw - same).abs().sum(1).mean().item())
    assert kl > 0
    assert torch.equal(labels, draw[:, :2].argmax(1))
    *_, raw, _, _, code = vae.compute_elbo(x, torch.ones(6), classifier, ret=True)
    assert raw[:, 0].round().tolist() == loans[0]["age"][:6].tolist()
    assert code.shape == (6, 4)


def test_bad_arguments_are_named(d):
    with pytest.raises(ValueError, match="d encodes 10 columns"):
        FCX_VAE(11, 4, d)
    with pytest.raises(TypeError, match="fitted preprocessor"):
        FCX_VAE(10, 4, FCXPreprocessor())
