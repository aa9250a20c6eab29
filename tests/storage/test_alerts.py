from sqlalchemy import update

from storage.records import AlertKind
from storage.schema import alerts, workers


def test_trouble_that_goes_on_is_one_alert_and_after_a_pause_another(store):
    for heat in (85, 88):
        store.alerts.note(AlertKind.THROTTLING, "GPU 7", f"{heat} °C")
    with store.database.write() as connection:
        connection.execute(update(alerts).values(last_at=alerts.c.last_at - 1000))
    store.alerts.note(AlertKind.THROTTLING, "GPU 7", "90 °C")
    assert [each.message for each in store.alerts.newest(9)] == ["90 °C", "88 °C"]


def test_a_silent_worker_shows_with_no_other_left_and_is_kept_when_one_comes(store):
    store.workers.heartbeat("first", "box", 7)
    assert store.alerts.newest(9) == []
    with store.database.write() as connection:
        connection.execute(update(workers).values(heartbeat_at=workers.c.heartbeat_at - 100))
    for _ in range(2):
        assert [(x.kind, x.subject) for x in store.alerts.newest(9)] == [
            ("silent worker", "box, process 7")
        ]
        store.workers.heartbeat("second", "box", 8)
