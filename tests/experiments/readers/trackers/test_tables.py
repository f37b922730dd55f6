from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments.readers.trackers import tables, trainer_state
from tests.experiments.readers.polling import NOW, cuts, poll, seeded

RECORDED = Path(__file__).parent / "recorded"
LOSS = {"loss": [(1, 0.5), (2, 0.25)]}


def curves(data, **options):
    return poll(tables.read, data, **options).curves()


def recorded(name):
    return (RECORDED / name).read_bytes()


def test_lightnings_sparse_rows():
    assert curves(recorded("lightning.csv")) == {
        "train_loss": [(0, 1), (1, 0.5), (2, 0.25), (3, 0.125)],
        "val_acc": [(1, 0.25), (3, 0.5)],
    }


def test_keras_with_epochs_that_have_no_validation():
    found = curves(recorded("keras.csv"))
    assert [step for step, _ in found["loss"]] == [0, 1, 2, 3]
    assert found["val_loss"] == [(1, 0.9295318126678467), (3, 0.7894946932792664)]


def test_stable_baselines_by_timesteps_in_both_its_formats():
    for name in ("baselines.csv", "baselines.json"):
        found = curves(recorded(name))
        assert found["rollout/ep_rew_mean"] == [(64, 25), (128, 30), (192, 26.571428571428573)]
        assert found["train/loss"] == [(128, 55.8510627746582), (192, 29.975187301635742)]


def test_ultralytics_with_padded_cells_and_elapsed_time():
    text = "   epoch,  time, train/cls_loss, metrics/mAP50(B)\n       1,  12.5,  1.5,  0.25\n"
    polled = poll(tables.read, text)
    assert polled.curves() == {"train/cls_loss": [(1, 1.5)], "metrics/mAP50(B)": [(1, 0.25)]}
    assert {time for rows in polled.points.values() for _, time, _ in rows} == {NOW}


@pytest.mark.parametrize(
    "data",
    [
        "step;loss\r\n1;0,5\r\n2;0,25\r\n",
        "step\tloss\r1\t0.5\r2\t0.25",
        "step,loss\n1,0.5\n2,0.25\n".encode("utf-16"),
        '\ufeff"step","loss"\n"1.0","tensor(0.5, device=\'cuda:0\')"\n2,tensor(0.25)\n',
        "My run\n\n# step,loss\n1,0.5\n,\nstep,loss\n2,0.25\nmean,0.375\n",
        "step,loss\n(-),(nats)\n1,0.5\n2,0.25\n",
        ",epoch,loss\n0,1/9,0.5\n1,2/9,0.25\n",
        "step,metric,value\n1,loss,0.5\n2,loss,0.25\n",
        "epoch,batch,loss\n1,1,0.5\n2,1,0.25\n",
        '{"lr": 0.1}\n{"step": 1, "loss": 0.5}\n{"seed": 4}\n{"step": 2, "loss": 0.25}\n',
        '{"epoch": 0.5, "loss": 0.5}\n{"epoch": 1.0, "loss": 0.25}\n',
    ],
)
def test_a_table_is_read_however_it_was_saved(data):
    assert curves(data) == curves(data, every=1) == LOSS


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *[("1e-05", 1e-5), ("2.5E+3", 2500), (".5", 0.5), ("3.", 3), ("-0.125", -0.125)],
        *[("NaN", "nan"), ("-Infinity", "-inf"), ("np.float32(1e-05)", 1e-5), ("[0.5]", 0.5)],
        ('"tensor([0.5], grad_fn=<AddBackward0>)"', 0.5),
        ('"tf.Tensor(0.5, shape=(), dtype=float32)"', 0.5),
        ('"tensor([0.5, 0.25])"', None),
    ],
)
def test_every_spelling_of_one_number_is_read(cell, value):
    found = curves(f"step,loss\n1,9\n2,{cell}\n")["loss"][1:]
    assert found == ([] if value is None else [(2, value)])


@pytest.mark.parametrize(
    ("name", "cell"),
    [("logit_scale", 14), ("pred_std", 1), ("batch_size", 32), ("optimizer_kind", "adam")],
)
def test_other_columns_do_not_hide_a_log_that_starts_late(name, cell):
    text = f"epoch,{name},loss\n10,{cell},0.5\n20,{cell},0.25\n"
    assert curves(text)["loss"] == curves(text, every=1)["loss"] == [(10, 0.5), (20, 0.25)]


def test_a_metric_of_an_unknown_name_is_known_by_its_phase():
    assert curves("epoch,step,val/foo\n0,49,3.5\n") == {"val/foo": [(49, 3.5)]}


def test_ultralytics_before_it_wrote_the_time():
    text = (
        "     epoch,  train/obj_loss, metrics/mAP_0.5:0.95,  x/lr0\n     0,  0.06,  0.4,  7e-05\n"
    )
    assert curves(text) == {
        "train/obj_loss": [(0, 0.06)],
        "metrics/mAP_0.5:0.95": [(0, 0.4)],
        "x/lr0": [(0, 7e-5)],
    }


def test_phases_and_folds_have_curves_of_their_own():
    assert curves("epoch,split,loss\n1,train,0.5\n1,validation,0.75\n") == {
        "train_loss": [(1, 0.5)],
        "val_loss": [(1, 0.75)],
    }
    assert curves("fold,epoch,loss\n0,1,0.5\n1,1,0.75\n") == {
        ("loss", "fold 0"): [(1, 0.5)],
        ("loss", "fold 1"): [(1, 0.75)],
    }
    assert curves("node,step,loss\nsite-1,1,0.5\n") == {("loss", "site-1"): [(1, 0.5)]}


def test_an_epochs_summary_stays_off_the_curve_by_step():
    text = '{"step": 50, "epoch": 1, "loss": 0.5}\n{"epoch": 1, "loss": 0.75}\n'
    assert curves(text) == {"loss": [(50, 0.5)], "loss_epoch": [(1, 0.75)]}


def test_a_history_with_no_counter_is_counted():
    reading = tables.read(b",loss,val_loss\n0,1,2\n1,0.5,1\n", {}, now=NOW, final=True)
    assert [points["step"].tolist() for points in reading.points.values()] == [[1, 2], [1, 2]]
    assert reading.counted == set(reading.points)


def test_a_rows_own_time_is_used():
    text = "step,timestamp,loss\n1,2024-01-01 00:00:00,0.5\n2,1704067260,0.25\n"
    (rows,) = poll(tables.read, text).points.values()
    assert [time for _, time, _ in rows] == [1704067200, 1704067260]


@pytest.mark.parametrize(
    "text",
    [
        "id,label,prediction,loss\n1,0,0.3,0.4\n",
        "epoch,sample_idx,loss\n1,0,0.4\n",
        "epoch,y_true,y_pred,error\n1,0,0.3,0.3\n",
        "step,type,amount,isFraud\n1,PAYMENT,9839.64,0\n",
        "step,distance,cost\n1,2.5,9\n",
        "round,score\n1,72\n",
        "epoch,channel,power\n1,2,0.3\n",
        "episode,title,score\n1,Pilot,8.1\n",
        "episode,step,action,reward\n1,1,0,1.0\n",
        "lr,batch_size,epoch,val_acc\n0.1,32,17,0.9\n0.01,32,1,0.8\n",
        "trial,epoch,val_loss\n0,1,0.3\n",
        "batch_size,epoch,val_acc\n32,17,0.9\n64,21,0.8\n",
        "epoch,case_id,dice\n1,1,0.5\n1,2,0.6\n",
        "epoch,slide,auc\n1,a.svs,0.3\n1,b.svs,0.4\n",
        "epoch,class_name,f1\n1,cat,0.5\n1,dog,0.2\n",
        "model,accuracy,f1\nsvm,0.9,0.8\n",
        "date,profit,loss\n2024-01-01,3.5,1.5\n",
        "1,0.5\n2,0.25\n" * 60,
        '{"id": 1, "step": 3, "text": "a", "loss": 0.5}\n' * 100,
        "x" * 70_000,
    ],
    ids=lambda text: text[:40],
)
def test_data_predictions_and_trials_never_become_curves(text):
    polled = poll(tables.read, text, [0.5])
    assert (polled.points, polled.warnings) == ({}, [])
    assert polled.state.get("rejected") or not polled.state["header"]


def test_a_cut_last_row_gives_no_point_unless_the_program_ended_normally():
    assert curves("step,loss\n1,0.5\n2,0.25\n3,0.", ended_normally=False) == LOSS


def test_a_row_with_other_columns_is_skipped_with_a_warning():
    polled = poll(tables.read, "step,loss\n1,0.5\n9,0.9,0.1\n2,0.25\n")
    assert polled.curves() == LOSS
    assert "Row 3 has 3 cells" in polled.warnings[0]


PIECES = ["step,loss\n", "epoch,", "1,", "0.5", "nan", "1e999", "\n", "\r", '"', "{", ";", "fold,"]
PIECES += ['{"step": 1, "loss": 2}\n', '{"step": 1e30, "fold": "\\u0000", "loss": NaN}\n']


@seeded
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)), cuts)
def test_the_points_are_the_same_wherever_a_poll_cuts(pieces, fractions):
    text = "step,loss\n1,1\n" + "".join(pieces)
    assert poll(tables.read, text, fractions) == poll(tables.read, text)


def test_trainer_state_gives_the_log_history_without_its_totals():
    data = recorded("trainer_state.json")
    found = poll(trainer_state.read, data, every=1).curves()
    assert found.keys() == {"loss", "eval_loss", "grad_norm", "learning_rate"}
    assert found["loss"] == [(1, 1), (2, 0.875), (3, 0.78125), (4, 0.71875)]
    assert found["eval_loss"] == [(2, 0.78125), (4, 0.6875)]
    assert trainer_state.read(data, {}, now=NOW, final=False).settings["train_batch_size"] == 8


def test_a_cut_trainer_state_gives_only_a_warning():
    polled = poll(trainer_state.read, recorded("trainer_state.json")[:900])
    assert (polled.points, len(polled.warnings)) == ({}, 1)
