// Times that are taken apart, by to_char() or extract(), and put together again.
//
// Every year is taken to lie between 1 and 9999. to_char() writes 2025 BC as it writes 2025.
#include "bounds/builtin.h"
#include "bounds/term.h"
#include "pg/time.h"

extern "C" {
#include <utils/fmgroids.h>
}

namespace strata::bounds {
namespace {

struct Field {
    std::string_view pattern; // in a format of to_char()
    const char* name;         // for extract() and date_trunc()
    std::string_view least;   // as it is written
};

constexpr std::array<Field, 6> kFields = {{{"yyyy", "year", ""},
                                           {"mm", "month", "01"},
                                           {"dd", "day", "01"},
                                           {"hh24", "hour", "00"},
                                           {"mi", "minute", "00"},
                                           {"ss", "second", "00"}}};

// A picture is a format with one of these letters for each field: 'YYYY-MM-01' is "Y-M-01".
constexpr std::string_view kLetters = "YMDhms";

// What a cast from text reads the same way under any DateStyle.
constexpr std::string_view kIsoPictures[] = {"YMD", "Y-M-D", "Y/M/D", "Y-M-D h:m", "Y-M-D h:m:s"};

// Nothing, unless it is a constant that has only those fields, digits and separators.
std::optional<std::string> picture_of_format(Node* format) {
    std::optional<std::string> text = constant_text(format);
    if (!text) {
        return std::nullopt;
    }
    std::ranges::transform(*text, text->begin(), pg_ascii_tolower);
    std::string picture;
    for (std::string_view rest = *text; !rest.empty();) {
        const auto field = std::ranges::find_if(
            kFields, [&](const Field& f) { return rest.starts_with(f.pattern); });
        if (field == kFields.end() && rest.find_first_of("01-/:. ") != 0) {
            return std::nullopt;
        }
        picture += field == kFields.end() ? rest.front() : kLetters[field - kFields.begin()];
        rest.remove_prefix(field == kFields.end() ? 1 : field->pattern.size());
    }
    return picture;
}

// How many fields the picture shows, if they are the year and those after it, once each. Otherwise
// 0.
std::size_t fields_shown(std::string_view picture) {
    std::size_t shown = 0;
    for (std::size_t n = 0; n < kLetters.size(); ++n) {
        const auto count = std::ranges::count(picture, kLetters[n]);
        if (count > (shown == n ? 1 : 0)) {
            return 0;
        }
        shown += count;
    }
    return shown;
}

// Whether a text that is written in one picture and read in the other keeps its fields, and gets
// the least value for the rest.
bool reads_back(std::string_view written, std::string_view read) {
    for (const char& expected : read) {
        const std::size_t field = kLetters.find(expected);
        const std::string_view least = field == kLetters.npos ? "" : kFields[field].least;
        if (written.starts_with(expected)) {
            written.remove_prefix(1);
        } else if (!least.empty() && written.starts_with(least)) {
            written.remove_prefix(least.size());
        } else {
            return false;
        }
    }
    return written.empty() && fields_shown(read) > 0;
}

// The arguments if the node calls one of the functions, by name or as an operator. Otherwise none.
std::vector<Node*> arguments_if(Node* node, std::initializer_list<Oid> functions) {
    if (IsA(node, FuncExpr) &&
        std::ranges::count(functions, castNode(FuncExpr, node)->funcid) != 0) {
        return in_position(castNode(FuncExpr, node)->args);
    }
    if (IsA(node, OpExpr) && std::ranges::count(functions, castNode(OpExpr, node)->opfuncid) != 0) {
        return elements<Node>(castNode(OpExpr, node)->args);
    }
    return {};
}

std::vector<Node*> to_char_arguments(Node* node) {
    return arguments_if(node, {F_TO_CHAR_TIMESTAMP_TEXT, F_TO_CHAR_TIMESTAMPTZ_TEXT});
}

Node* without_number_casts(Node* field) {
    while (Node* argument = number_cast_from(field)) {
        field = argument;
    }
    return field;
}

} // namespace

// to_date(), to_timestamp() or a cast of a text; make_date() or make_timestamp() of fields.
const Term* Terms::from_calendar(Query* scope, Node* expression) {
    const Term* reading = nullptr;
    if (IsA(expression, CoerceViaIO)) {
        Node* text = as_node(castNode(CoerceViaIO, expression)->arg);
        const std::string picture = picture_of(scope, text).value_or("");
        const bool is_iso = std::ranges::any_of(
            kIsoPictures, [&](std::string_view iso) { return reads_back(picture, iso); });
        reading = is_iso ? of_text(scope, text) : nullptr;
    } else if (const auto parsed = arguments_if(expression, {F_TO_DATE, F_TO_TIMESTAMP_TEXT_TEXT});
               !parsed.empty()) {
        const bool is_kept = reads_back(picture_of(scope, parsed[0]).value_or(""),
                                        picture_of_format(parsed[1]).value_or(""));
        reading = is_kept ? of_text(scope, parsed[0]) : nullptr;
    } else if (auto fields =
                   arguments_if(expression, {F_MAKE_DATE, F_MAKE_TIMESTAMP,
                                             F_MAKE_TIMESTAMPTZ_INT4_INT4_INT4_INT4_INT4_FLOAT8});
               !fields.empty()) {
        while (fields.size() > 1 &&
               constant_number(fields.back()) == (fields.size() <= 3 ? 1 : 0)) {
            fields.pop_back();
        }
        reading = of_fields(scope, fields);
    }
    return reading == nullptr ? nullptr
                              : cast(reading, core::TimeType::wall_clock,
                                     pg::time_type_of(base_type_of(expression)).value());
}

// Nothing, unless the text is made by to_char(), perhaps in a subquery and with a constant
// appended.
std::optional<std::string> Terms::picture_of(Query* scope, Node* text) {
    budget_.spend();
    const auto [home, value] = shape_.resolved(scope, text);
    if (IsA(value, Var)) {
        std::optional<std::string> common;
        for (const Placed& output : outputs_behind(home, castNode(Var, value))) {
            const std::optional<std::string> picture = picture_of(output.scope, output.expression);
            if (!picture || (common && picture != common)) {
                return std::nullopt;
            }
            common = picture;
        }
        return common;
    }
    if (const auto joined = arguments_if(value, {F_TEXTCAT}); !joined.empty()) {
        const std::optional<std::string> start = picture_of(home, joined[0]);
        const std::optional<std::string> end = start ? constant_text(joined[1]) : std::nullopt;
        return end && end->find_first_not_of("01-/:. ") == std::string::npos
                   ? std::optional(*start + *end)
                   : std::nullopt;
    }
    const std::vector<Node*> written = to_char_arguments(value);
    return written.empty() ? std::nullopt : picture_of_format(written[1]);
}

const Term* Terms::of_text(Query* scope, Node* text) {
    const std::size_t shown = fields_shown(picture_of(scope, text).value_or(""));
    if (shown == 0) {
        return nullptr;
    }
    const auto [home, value] = shape_.resolved(scope, text);
    if (IsA(value, Var)) {
        return of_encoded_column(home, castNode(Var, value), kCalendar);
    }
    const std::vector<Node*> written = to_char_arguments(value);
    return written.empty()
               ? of_text(home, arguments_if(value, {F_TEXTCAT}).front())
               : apply(reading_of(home, written[0]), truncation(kFields[shown - 1].name).value());
}

// Where the fields are columns of a subquery, the last of them carries the term.
const Term* Terms::of_fields(Query* scope, std::vector<Node*> fields) {
    budget_.spend();
    std::vector<Placed> placed;
    for (Node* field : fields) {
        const Placed named = shape_.resolved(scope, without_number_casts(field));
        placed.push_back(IsA(named.expression, Var)
                             ? named
                             : Placed{named.scope, without_number_casts(named.expression)});
    }
    // The seconds that extract() gives have a fraction.
    if (fields.size() >= kFields.size()) {
        return nullptr;
    }
    const auto [home, last] = placed.back();
    if (!IsA(last, Var)) {
        const Term* reading = nullptr;
        for (std::size_t n = 0; n < placed.size(); ++n) {
            const std::optional<Extraction> extraction = extraction_of(placed[n].expression);
            const Term* own = extraction && extraction->field == kFields[n].name
                                  ? reading_of(placed[n].scope, extraction->time)
                                  : nullptr;
            if (own == nullptr || (n > 0 && own != reading)) {
                return nullptr;
            }
            reading = own;
        }
        return apply(reading, truncation(kFields[placed.size() - 1].name).value());
    }

    std::vector<std::vector<Placed>> columns;
    for (const auto& [owner, value] : placed) {
        if (owner != home || !IsA(value, Var) ||
            castNode(Var, value)->varno != castNode(Var, last)->varno) {
            return nullptr;
        }
        columns.push_back(outputs_behind(home, castNode(Var, value)));
    }
    for (std::size_t arm = 0; arm < columns.back().size(); ++arm) {
        for (std::size_t n = 0; n < fields.size(); ++n) {
            if (columns[n].size() <= arm) {
                return nullptr;
            }
            fields[n] = columns[n][arm].expression;
        }
        if (of_fields(columns.back()[arm].scope, fields) == nullptr) {
            return nullptr;
        }
    }
    return of_encoded_column(home, castNode(Var, last), kCalendar);
}

// The query above has checked that a field comes with the greater ones of the same time.
const Term* Terms::of_calendar_output(Query* scope, Node* expression) {
    const Placed named = shape_.resolved(scope, without_number_casts(expression));
    if (IsA(named.expression, Var)) {
        return of_encoded_column(named.scope, castNode(Var, named.expression), kCalendar);
    }
    const std::optional<Extraction> extraction =
        extraction_of(without_number_casts(named.expression));
    return extraction ? apply(reading_of(named.scope, extraction->time),
                              truncation(extraction->field).value())
                      : of_text(scope, expression);
}

const Term* Terms::reading_of(Query* scope, Node* time) {
    return cast(of(scope, time), pg::time_type_of(base_type_of(time)).value(),
                core::TimeType::wall_clock);
}

} // namespace strata::bounds
