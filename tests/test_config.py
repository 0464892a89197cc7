from babylm.config import Config, ModelConfig, for_stage


def test_the_defaults_are_the_numbers_in_shahs_paper():
    config = Config()
    model, training = config.model, config.training
    assert (model.layers, model.width, model.heads, model.feed_forward) == (8, 256, 8, 1024)
    assert (config.masking.rate, config.masking.random, config.masking.unchanged) == (0.15, 0.1, 0)
    assert (training.batch_size, training.passes, training.learning_rate) == (16, 10, 1e-4)
    assert training.warmup[:5] == (1000, 9000, 150_000, 7000, 2000)
    assert training.restart and training.decay and training.adam_epsilon == 1e-6


def test_the_last_value_serves_all_later_stages():
    assert [for_stage((0.9, 0.95), stage) for stage in (1, 2, 6)] == [0.9, 0.95, 0.95]


def test_a_text_leaves_room_for_its_start_and_end():
    assert ModelConfig(max_tokens=128).max_length == 126
