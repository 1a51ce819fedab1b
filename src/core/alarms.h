// How databases share the server's worker slots.
//
// A database whose worker has nothing to do for a while leaves an alarm, and gives up its slot. So
// does one that has had its turn while another waits for a slot. Alarms are served oldest first.
#pragma once

#include <array>
#include <optional>

#include "core/calendar.h"

namespace strata::core {

struct Alarm {
    std::uint32_t database = 0;
    bool is_queued = false;       // it is due, and no slot was free
    Instant due = kDistantFuture; // which says that the database waits for nothing but a commit
};

// At most one for each database. It is plain data, and lies in shared memory.
class Alarms {
public:
    static constexpr std::size_t kMost = 512;

    // Keeps the earlier of two for one database. False if there is no room.
    bool set(Alarm alarm);

    std::optional<Alarm> find(std::uint32_t database) const;
    std::optional<Alarm> take(std::uint32_t database);

    // Nothing if none will ever be due.
    std::optional<Alarm> first() const;

    bool has_queue() const;

private:
    std::size_t position_of(std::uint32_t database) const;

    std::size_t count_ = 0;
    std::array<Alarm, kMost> all_{};
};

// Until when the worker leaves models alone that only time makes due (core/lag.h). Plain data too.
// If there are too many, the rest that ends first is forgotten.
class Rests {
public:
    void set(std::uint32_t database, std::uint32_t model, Instant until);
    Instant end_of(std::uint32_t database, std::uint32_t model) const;

private:
    struct Rest {
        std::pair<std::uint32_t, std::uint32_t> of{};
        Instant until = kDistantPast;
    };

    std::array<Rest, 256> all_{};
};

// How long to wait for a slot before asking again, after waiting so long already.
std::int64_t pause_for_slot(std::int64_t waited);

// What a worker knows when it has looked at its models.
struct Stay {
    Instant started;
    Instant active_at; // its last call or refresh
    Instant next_due;
    std::int64_t idle_time;
    bool must_keep_looking;

    // From when it may leave of its own accord.
    Instant idle_from(Instant now) const;

    // From when it leaves if another database waits for a slot.
    Instant end_of_turn() const;
};

} // namespace strata::core
