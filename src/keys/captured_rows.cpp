#include "keys/captured_rows.h"

#include <memory>

#include "keys/exactness.h"
#include "pg/diff.h"
#include "pg/relation.h"

namespace strata {
namespace {

// The columns in which two rows must agree to cancel. Nothing if the query reads whole rows.
std::optional<std::vector<AttrNumber>> compared_columns(const Split& split,
                                                        const catalog::Input& input) {
    const shape::ReadColumns& read = split.query().origins().read_columns();
    std::set<AttrNumber> columns =
        read.contains(input.input) ? read.at(input.input) : std::set<AttrNumber>{};
    if (input.time_column) {
        columns.insert(
            pg::call([&] { return get_attnum(input.input, input.time_column->c_str()); }));
    }
    if (columns.contains(0)) {
        return std::nullopt;
    }
    return std::vector(columns.begin(), columns.end());
}

// Gathers one input's captures.
class Netting {
public:
    Netting(const Split& split, const catalog::Input& input)
        : columns_(*split.extent_of(input.input).captured),
          reader_(input.input, columns_, compared_columns(split, input)),
          net_(capture::captured_row_columns(input.input, columns_), work_mem / 3),
          came_(pg::extend_columns(net_.columns(), {{"likeness", BYTEAOID}, {"marked", INT4OID}}),
                work_mem / 3),
          went_(came_.columns(), work_mem / 3), values_(came_.columns()->natts),
          nulls_(std::make_unique<bool[]>(values_.size())) {}

    // Returns false if the capture cannot be read.
    bool add(std::string_view bytes, const RangeSet& marked) {
        std::vector<IntervalNo> edges;
        for (const Range range : marked.ranges()) {
            edges.insert(edges.end(), {range.first, range.end});
        }
        values_.back() = Int32GetDatum(
            numbers_.try_emplace(edges, static_cast<int>(numbers_.size())).first->second);
        return reader_.read(bytes, [&](const Datum* values, const bool* nulls) {
            if (nulls[sign() + 1]) {
                net_.put(values, nulls);
                return;
            }
            std::copy_n(values, sign() + 2, values_.begin());
            std::copy_n(nulls, sign() + 2, nulls_.get());
            const bool has_come = DatumGetInt32(std::exchange(values_[sign()], 0)) > 0;
            (has_come ? came_ : went_).put(values_.data(), nulls_.get());
        });
    }

    pg::Spool finish() {
        const auto keep_as = [&](int signum) {
            return [this, signum](TupleTableSlot* row) {
                std::copy_n(row->tts_values, sign(), values_.begin());
                values_[sign()] = Int32GetDatum(signum);
                net_.put(values_.data(), row->tts_isnull);
                return true;
            };
        };
        pg::diff(came_, went_, went_.columns(), keep_as(-1), keep_as(1));
        came_.release();
        went_.release();
        return net_;
    }

private:
    std::size_t sign() const { return columns_.size(); }

    const std::vector<AttrNumber>& columns_;
    capture::RowReader reader_;
    pg::Spool net_;

    // Rows that may cancel. They have no sign, and a number that stands for their marks' intervals.
    pg::Spool came_;
    pg::Spool went_;
    std::map<std::vector<IntervalNo>, int> numbers_;

    std::vector<Datum> values_;
    std::unique_ptr<bool[]> nulls_;
};

} // namespace

// A row takes at least a byte, so small captures need not be read.
bool is_bulk_change(const Model& model, const std::vector<capture::Mark>& marks) {
    return std::ranges::any_of(model.inputs, [&](const catalog::Input& input) {
        std::map<std::pair<bool, std::int64_t>, const capture::Mark*> captures;
        std::int64_t bytes = 0;
        for (const capture::Mark& mark : marks) {
            if (mark.input == input.input &&
                captures.try_emplace({mark.is_drafted, mark.capture}, &mark).second) {
                bytes += mark.bytes;
            }
        }
        const auto are_too_many = [&](std::int64_t rows) {
            return rows > 0 && core::reaches_too_far(upkeep_of(model.definition), rows,
                                                     pg::estimated_rows(input.input));
        };
        if (!are_too_many(bytes)) {
            return false;
        }
        std::int64_t rows = 0;
        capture::RowReader reader(input.input, {});
        return std::ranges::any_of(captures, [&](const auto& each) {
            if (const std::optional<std::string> capture = capture::rows_of(*each.second)) {
                reader.read(*capture, [&](const Datum*, const bool*) { rows += 1; });
            }
            return are_too_many(rows);
        });
    });
}

CapturedRows load_captured_rows(const Model& model, const Split& split,
                                const std::vector<capture::Mark>& marks,
                                const RangeSet& intervals) {
    // A capture may have a mark for each cause.
    std::map<std::pair<bool, std::int64_t>, capture::Mark> captures;
    for (const capture::Mark& mark : marks) {
        if (mark.input != InvalidOid) {
            captures.try_emplace({mark.is_drafted, mark.capture}, mark).first->second.intervals |=
                mark.intervals;
        }
    }
    CapturedRows captured;
    std::map<Oid, Netting> inputs;
    for (const auto& [id, mark] : captures) {
        const RangeSet marked = mark.intervals & intervals;
        if (marked.empty()) {
            continue;
        }
        const auto input = std::ranges::find(model.inputs, mark.input, &catalog::Input::input);
        const std::optional<std::string> bytes =
            input != model.inputs.end() && split.extent_of(mark.input).captured
                ? capture::rows_of(mark)
                : std::nullopt;
        const bool is_read =
            bytes &&
            inputs.try_emplace(mark.input, split, *input).first->second.add(*bytes, marked);
        (is_read ? captured.intervals[mark.input] : captured.lost) |= marked;
    }
    for (auto& [input, netting] : inputs) {
        captured.rows.emplace(input, netting.finish());
    }
    return captured;
}

} // namespace strata
