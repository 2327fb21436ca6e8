from greenroom_actor.link.report_pace import ReportPace


def pauses(pace, reports):
    now = 0.0
    for _ in range(reports):
        pace.reported(now)
        yield round(pace.due - now, 6)
        now = pace.due


def test_reports_come_soon_once_work_begins_and_then_every_second():
    pace = ReportPace()
    assert list(pauses(pace, 2)) == [1, 1]
    pace.work_began()
    seen = list(pauses(pace, 12))
    assert seen[0] < 0.1 and seen == sorted(seen) and seen[-2:] == [1, 1]


def test_the_learner_can_ask_for_fewer_and_not_for_more():
    pace = ReportPace()
    pace.asked(5)
    assert list(pauses(pace, 2)) == [5, 5]
    pace.asked(0.01)
    assert list(pauses(pace, 2)) == [1, 1]
