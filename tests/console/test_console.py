"""The console in a real browser, against `vicino up`."""

import re
from urllib.parse import urlencode

import pytest
import tomli_w
from playwright.sync_api import expect

from tests.support import data
from tests.support.browser import chromium, fits_the_width, watched_page
from tests.support.processes import Up, eventually, run_json

MARKUP = {"item_id": "<i>a&b=#/?.</i>", "title": "<b>Bold</b> & <img src=x>", "tags": "<u>odd</u>"}

expect.set_options(timeout=15_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    """Ratings and titles, without keys."""
    folder = tmp_path_factory.mktemp("films")
    ratings = data.write_csv(folder / "ratings.csv", data.ratings())
    titles = data.write_csv(folder / "films.csv", [*data.films(), MARKUP])
    with Up(folder / "home", ratings, "--items", titles, "--predictor", "baseline") as up:
        yield up


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Views without ratings or titles, with keys and an experiment."""
    folder = tmp_path_factory.mktemp("shop")
    views = [
        {"user_id": row["user_id"], "item_id": row["item_id"]} for row in data.ratings() if row["rating"] > 3
    ]
    experiment = {"name": "trial", "variants": [{"name": "plain", "method": "popular"}, {"name": "personal"}]}
    settings = {"read_keys": ["r"], "profile_keys": ["p"], "write_keys": ["wü"], "experiment": experiment}
    (folder / "home").mkdir()
    (folder / "home" / "vicino.toml").write_text(tomli_w.dumps(settings), "utf-8")
    with Up(folder / "home", data.write_csv(folder / "views.csv", views)) as up:
        up.http.headers.update({b"Authorization": "Bearer wü".encode()})
        yield up


@pytest.fixture
def page(browser, films):
    with watched_page(browser, f"http://127.0.0.1:{films.port}") as opened:
        yield opened


@pytest.fixture
def shop_page(browser, shop):
    with watched_page(browser, f"http://127.0.0.1:{shop.port}") as opened:
        yield opened


def listed(page):
    expect(page.locator(".list:not([aria-busy]) .card").first).to_be_visible()
    return page.locator(".card").evaluate_all("cards => cards.map(card => card.dataset.item)")


def rate(page, title, choice):
    page.get_by_label("Search titles").fill(title)
    expect(page.get_by_role("heading", name="Matches")).to_be_visible()
    offer = page.locator(".offer:not([aria-busy])")
    offer.get_by_role("toolbar", name=f"Rate {title}", exact=True).get_by_label(choice, exact=True).click()


def give_key(page, key):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def test_rating_a_film_changes_the_list_at_once_and_writes_nothing(page):
    sent = set()
    page.on("request", lambda request: request.method != "GET" and sent.add(request.url.split("/", 3)[3]))
    page.goto("/")
    before = listed(page)
    assert len(data.genres_of(before[:6])) > 1
    rate(page, "Western 3", "5 of 5")
    after = listed(page)
    assert data.genres_of(after[:4]) == {"western"}
    assert "western-3" not in after
    expect(page.locator(".card").first).to_contain_text("Because of Western 3")
    expect(page.locator(".predicted").first).to_have_text(re.compile(r"^[1-5]\.\d$"))

    page.reload()
    assert listed(page) == after
    page.get_by_label("Take back Western 3").click()
    assert listed(page) == before
    assert sent == {"v1/recommendations"}


@pytest.mark.parametrize("name", ["diversity", "novelty"])
def test_a_slider_gives_the_apis_list(page, films, name):
    page.goto("/")
    rate(page, "Horror 1", "5 of 5")
    before = listed(page)
    page.get_by_role("slider", name=name).press("End")
    body = {"history": [{"item_id": "horror-1", "rating": 5}], "n": 12, name: 1}
    wanted = [entry["item_id"] for entry in films.http.post("/v1/recommendations", json=body).json()["items"]]
    assert listed(page) == wanted != before


def test_the_keyboard_alone_rates_and_keeps_its_place(page):
    page.goto("/")
    listed(page)
    page.get_by_label("Search titles").press_sequentially("comedy 17")
    expect(page.locator(".offer .row")).to_have_count(1)
    for key in ("Tab", "Tab", "ArrowRight", "ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".rated li")).to_have_text("Comedy 174×")
    expect(page.locator(".offer").get_by_label("4 of 5")).to_be_focused()


def test_saving_writes_the_ratings_and_the_users_page_shows_them(page, films):
    page.goto("/")
    rate(page, "Cartoon 2", "5 of 5")
    rate(page, "Cartoon 4", "4 of 5")
    page.get_by_text("Save as a user").click()
    page.get_by_label("User id").fill("a&b <c>")
    page.keyboard.press("Enter")
    page.get_by_text("See this user").click()
    expect(page.get_by_role("region", name="History").locator("a")).to_have_text(["Cartoon 4", "Cartoon 2"])
    expect(page.get_by_role("region", name="Recommended").locator("a").first).to_contain_text("Cartoon")
    events = films.http.get("/v1/events", params={"user_id": "a&b <c>"}).json()["events"]
    assert [event["rating"] for event in events] == [4, 5]

    page.get_by_label("User id").fill("u3")
    page.keyboard.press("Enter")
    nearest = [user["user_id"] for user in films.http.get("/v1/similar-users?user_id=u3").json()["users"]]
    expect(page.get_by_role("region", name="Similar users").locator("a")).to_have_text(nearest)


def test_hiding_and_showing_an_item(page, films):
    def is_listed():
        return "comedy-0" in [one["item_id"] for one in films.http.get("/v1/popular?n=200").json()["items"]]

    page.goto("/#items?q=comedy-0")
    page.get_by_role("link", name="Comedy 0").click()
    expect(page.get_by_role("region", name="Similar items").locator("a").first).to_contain_text("Comedy")
    page.get_by_role("button", name="Hide").click()
    expect(page.get_by_text("Hidden from every list.")).to_be_visible()
    assert not is_listed()
    page.reload()
    page.get_by_role("button", name="Show").click()
    expect(page.get_by_text("Shown in lists.")).to_be_visible()
    assert is_listed()


def test_titles_and_ids_stay_text(page):
    page.goto("/")
    rate(page, MARKUP["title"], "5 of 5")
    expect(page.locator(".rated span")).to_have_text(MARKUP["title"])
    page.locator(".offer a").click()
    for text in MARKUP.values():
        expect(page.get_by_role("region", name="The item")).to_contain_text(text)
    assert page.locator("main :is(img, i, u)").count() == 0


def test_empty_and_error_states(page):
    page.goto("/#users?id=nobody")
    expect(page.get_by_text("This user has no events")).to_be_visible()
    page.goto("/#items?id=nothing")
    expect(page.get_by_text("Neither the model nor the catalogue has")).to_be_visible()
    page.goto("/#try")
    page.get_by_label("Search titles").fill("zzz")
    expect(page.get_by_text("Nothing matches “zzz”.")).to_be_visible()
    page.context.set_offline(True)
    page.get_by_label("Tag").select_option("horror")
    expect(page.get_by_role("alert")).to_contain_text("Vicino does not answer")
    page.context.set_offline(False)
    page.get_by_role("button", name="Try again").click()
    assert data.genres_of(listed(page)) == {"horror"}


def test_the_reference_lists_every_route_and_sends_requests(page, films):
    page.goto("/")
    page.get_by_role("link", name="API").click()
    paths = films.http.get("/openapi.json").json()["paths"]
    expect(page.locator(".opblock")).to_have_count(sum(map(len, paths.values())))
    route, posting = page.locator(".opblock", has=page.locator("[data-path='/v1/predictions']")).all()
    posting.locator(".opblock-summary-control").click()
    posting.locator("textarea").fill('{"user_id": "u1", "item_id": ["horror-3"]}')
    posting.get_by_role("button", name="Execute").click()
    expect(posting.locator(".live-responses-table")).to_contain_text('"item_id": "horror-3"')
    route.locator(".opblock-summary-control").click()
    route.get_by_placeholder("user_id").fill("u1")
    route.get_by_role("button", name="Add").click()
    route.locator("[data-param-name=item_id] input").last.fill("horror-2")
    route.get_by_role("button", name="Execute").click()
    expect(route.locator(".live-responses-table")).to_contain_text('"item_id": "horror-2"')
    route.get_by_label("authorization button unlocked").click()
    expect(page.locator(".auth-container")).to_contain_text("it needs a profile key, a write key or")
    assert "default-src 'none'" in films.http.get("/docs").headers["content-security-policy"]


def test_the_reference_uses_the_key_that_the_console_was_given(shop_page):
    shop_page.goto("/")
    give_key(shop_page, "wü")
    shop_page.get_by_role("link", name="API").click()
    route = shop_page.locator(".opblock", has=shop_page.locator("[data-path='/v1/status']"))
    route.locator(".opblock-summary-control").click()
    route.get_by_role("button", name="Execute").click()
    expect(route.locator(".live-responses-table")).to_contain_text("example_users")


def test_every_page_fits_a_phone(browser, films):
    last_drawn = {
        "/": ".card",
        "/#users?id=u1": ".bars",
        f"/#items?{urlencode({'id': MARKUP['item_id']})}": ".item .row",
        "/#health": "[aria-label='The long tail'] svg",
        "/docs": ".opblock",
    }
    phone = {"viewport": {"width": 340, "height": 700}, "has_touch": True}
    with watched_page(browser, f"http://127.0.0.1:{films.port}", **phone) as page:
        for address, selector in last_drawn.items():
            page.goto(address)
            expect(page.locator(selector).first).to_be_visible()
            assert fits_the_width(page), address


def test_keys_are_asked_for_and_data_without_ratings_gets_likes(shop_page):
    page = shop_page
    page.goto("/")
    give_key(page, "wrong")
    expect(page.get_by_text("That key was not accepted.")).to_be_visible()
    give_key(page, "r")
    rate(page, "western-3", "Like")
    assert data.genres_of(listed(page)[:4]) == {"western"}
    assert page.locator(".predicted").count() == 0

    page.goto("/#users?id=u1")
    expect(page.get_by_text("This needs a write key")).to_be_visible()
    with page.expect_response(lambda response: "/v1/events" in response.url and response.status == 403):
        give_key(page, "p")
    expect(page.locator("[aria-busy]")).to_have_count(0)
    give_key(page, "wü")
    expect(page.get_by_role("region", name="History").locator(".row")).to_have_count(10)
    page.get_by_role("button", name="Forget key").click()
    expect(page.get_by_text("This Vicino needs an API key.")).to_be_visible()


def test_health_shows_the_tiers_and_an_experiment_that_looking_up_does_not_join(shop_page, shop):
    def users():
        (result,) = shop.http.get("/v1/experiments").json()["experiments"]
        return sum(variant["users"] for variant in result["variants"])

    page = shop_page
    page.goto("/#users?id=u1")
    give_key(page, "wü")
    expect(page.get_by_text(re.compile("Their variant in trial is “(plain|personal)”"))).to_be_visible()
    for number in range(30):
        top = shop.http.get(f"/v1/recommendations?user_id=new{number}").json()["items"][0]["item_id"]
        if number % 2:
            shop.http.post("/v1/events", json={"user_id": f"new{number}", "item_id": top, "type": "click"})
    eventually(lambda: users() >= 30)

    page.get_by_role("link", name="Health").click()
    expect(page.get_by_text("All is well.")).to_be_visible()
    expect(page.locator(".state")).to_have_text(["Up"] * 3)
    expect(page.get_by_role("region", name="Requests by route")).to_contain_text("POST /v1/events15")
    expect(page.get_by_role("region", name="Model versions")).to_contain_text(
        shop.http.get("/readyz").json()["model"]
    )
    expect(page.locator(".experiment")).to_contain_text(re.compile("Too early to tell.*there are 30\\."))
    expect(page.locator(".experiment .bars").first.locator("rect")).to_have_count(2)


def test_the_report_is_one_page_whose_bars_match_the_figures(browser, tmp_path):
    ratings, report = data.write_csv(tmp_path / "<i>r.csv", data.ratings()), tmp_path / "report.html"
    chosen = "--method", "item_knn", "--predictor", "item_knn", "--split", "holdout"
    results = run_json("evaluate", ratings, *chosen, "--report", report)["results"]
    ndcg = {row["method"]: row["ndcg"] for row in results if row["task"] == "ranking"}
    with watched_page(browser, report.as_uri(), viewport={"width": 360, "height": 700}) as page:
        page.goto(report.as_uri())
        expect(page.locator(".findings")).to_contain_text("item_knn made the best lists")
        expect(page.get_by_text("from <i>r.csv")).to_be_visible()
        chart = page.locator(".bars").first
        widths = [bar.bounding_box()["width"] for bar in chart.locator("rect").all()]
        drawn = dict(zip(chart.locator("span").all_inner_texts(), widths, strict=True))
        assert {name: width / widths[0] * ndcg["item_knn"] for name, width in drawn.items()} == pytest.approx(
            ndcg, abs=0.005
        )
        assert fits_the_width(page)
