from storage.records import JobState

DAY = 86_400


def test_thinning_keeps_means_gaps_energy_and_every_throttle(store):
    telemetry, now = store.telemetry, 100 * DAY
    device = telemetry.register("box", "GPU-0", {})
    for start in (now - 40 * DAY, now - DAY, now - 60):
        for second in range(60):
            throttle = {3: 0x4, 4: 0x40}.get(second, 0)
            telemetry.add(
                start + second, {device: {"watts": second, "joules": second, "throttle": throttle}}
            )
    while telemetry.thin(device, now):
        pass
    rows = telemetry.series([device], 0, 1)
    assert [row["seconds"] for row in rows] == [900, 30, 30, *[1] * 60]
    assert [(row["watts"], row["throttle"], row["celsius"]) for row in rows[:3]] == [
        (29.5, 0x44, None),
        (14.5, 0x44, None),
        (44.5, 0, None),
    ]
    assert [row["watts_spike"] for row in rows[:4]] == [59, 29, 59, 0]
    assert telemetry.joules([device], 0, now) == 3 * sum(range(60))
    assert telemetry.joules([device], now - DAY + 15, now - DAY + 30) == sum(range(30)) / 2
    assert telemetry.joules([device], now + 5, now + 9) is None


def test_each_attempt_at_a_job_is_a_stint_of_its_own(store):
    job = store.jobs.enqueue("optimize", "vliw", {})
    store.jobs.end(store.jobs.claim(["optimize"], "box:1"), JobState.STOPPED)
    store.jobs.resume(job.id, runner="box:2")
    store.jobs.claim(["optimize"], "other:1")
    second, first = store.jobs.attempts_on("box", 0, 9)
    assert first.started_at <= first.ended_at <= second.started_at <= second.ended_at
    assert (first.kind, first.host, store.jobs.attempts_on("bo", 0, 9)) == ("optimize", "box", [])


def test_two_readers_of_one_host_leave_one_reading_a_second(store):
    first, second = (store.telemetry.register("box", "host", {"cores": n}) for n in (1, 2))
    for watts in (5, 6):
        store.telemetry.add(7, {first: {"watts": watts}})
    assert [(each.id, each.card) for each in store.telemetry.devices()] == [(second, {"cores": 2})]
    assert [each["watts"] for each in store.telemetry.series([first], 0, 1)] == [5]
