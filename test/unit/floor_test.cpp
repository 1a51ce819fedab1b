#include "core/floor.h"

#include <map>

#include "common/catch.h"
#include "unit/fixtures.h"

using namespace strata::test;

namespace {

// Whole numbers, which may stand for instants.
class Numbers final : public CursorType {
public:
    explicit Numbers(bool are_times = false) : are_times_(are_times) {}

    bool is_below(const CursorValue& a, const CursorValue& b) const override {
        return b && (!a || std::stoll(*a) < std::stoll(*b));
    }

    CursorValue no_later_than(const CursorValue& value, Instant time) const override {
        return are_times_ && is_below(std::to_string(time), value) ? std::to_string(time) : value;
    }

private:
    bool are_times_;
};

Writer running(TransactionKey key, Instant began = 0) {
    return {key, began, false};
}

Writer prepared(TransactionKey key) {
    return {key, kDistantPast, true};
}

// Returns the floor after a refresh that reads to the end.
std::string refresh(Floor& floor, const CursorValue& highest, const std::vector<Writer>& open,
                    const Numbers& type = Numbers(), Instant own_start = 1'000) {
    floor.after_scan(type, floor.before_scan(type, highest, open, own_start), std::nullopt);
    return floor.value.value_or("none");
}

} // namespace

TEST_CASE("with nothing open, the floor rises to the highest value and never falls", "[floor]") {
    Floor floor;
    CHECK(refresh(floor, std::nullopt, {}) == "none");
    CHECK(refresh(floor, "9", {}) == "9");
    CHECK(refresh(floor, "4", {}) == "9");
    CHECK(refresh(floor, std::nullopt, {}) == "9");
}

TEST_CASE("the floor waits for those open when a value was seen, and no others", "[floor]") {
    Floor floor{"9", {}, {}};
    CHECK(refresh(floor, "11", {running(1)}) == "9");
    CHECK(refresh(floor, "12", {running(1), running(2)}) == "9");
    CHECK(refresh(floor, "13", {running(2)}) == "11");
    CHECK(refresh(floor, "13", {}) == "13");
}

TEST_CASE("prepared transactions are awaited for one more round, and only one", "[floor]") {
    Floor floor{"9", {}, {}};
    CHECK(refresh(floor, "11", {running(1)}) == "9");
    CHECK(refresh(floor, "11", {prepared(2)}) == "9");
    CHECK(refresh(floor, "11", {prepared(2), prepared(3)}) == "9");
    CHECK(refresh(floor, "11", {prepared(3)}) == "11");
}

TEST_CASE("a floor of time passes the start of no open transaction", "[floor]") {
    const Numbers times(true);
    Floor floor;
    CHECK(refresh(floor, "500", {}, times, 100) == "100");
    CHECK(refresh(floor, "500", {running(1, 200)}, times) == "100");
    CHECK(refresh(floor, "500", {running(2, 200)}, times) == "200");
}

TEST_CASE("a scan that stops early takes the floor only that far", "[floor]") {
    const Numbers type;
    Floor floor;
    floor.after_scan(type, floor.before_scan(type, "100", {}, 0), "40");
    CHECK(floor.value == "40");

    // The rest was found safe before this transaction began.
    CHECK(refresh(floor, std::nullopt, {running(1)}) == "100");
}

TEST_CASE("the floor never passes a value that is yet to be committed", "[floor]") {
    for (int seed = 0; seed < 50; ++seed) {
        CAPTURE(seed);
        Random random(seed);
        Floor floor;
        std::map<std::int64_t, Writer> uncommitted; // by the value drawn
        std::int64_t drawn = 0;
        std::int64_t highest = 0;
        for (int step = 0; step < 200; ++step) {
            if (uncommitted.empty() || random.one_in(3)) {
                drawn += 1;
                uncommitted.emplace(drawn, running(drawn));
            } else {
                const auto last = static_cast<std::int64_t>(uncommitted.size()) - 1;
                const auto chosen = std::next(uncommitted.begin(), random.between(0, last));
                if (!chosen->second.may_be_prepared && random.one_in(2)) {
                    chosen->second = prepared(-chosen->first);
                } else {
                    highest = std::max(highest, chosen->first);
                    uncommitted.erase(chosen);
                }
            }
            std::vector<Writer> open;
            for (const auto& [value, writer] : uncommitted) {
                open.push_back(writer);
            }
            refresh(floor, std::to_string(highest), open);
            REQUIRE((uncommitted.empty() ||
                     !Numbers().is_below(std::to_string(uncommitted.begin()->first), floor.value)));
        }
        CHECK(refresh(floor, std::to_string(drawn), {}) == std::to_string(drawn));
    }
}
