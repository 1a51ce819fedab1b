#include "bounds/term.h"

#include "bounds/builtin.h"
#include "pg/time.h"

extern "C" {
#include <nodes/nodeFuncs.h>
#include <utils/fmgroids.h>
}

namespace strata::bounds {
namespace {

using core::TimeType;

bool is_positive(std::optional<core::Span> span) {
    return span && !span->is_zero() && !span->has_negative_part();
}

} // namespace

const Term* Term::root() const {
    const Term* term = this;
    while (term->kind == Kind::step) {
        term = term->first;
    }
    return term;
}

const Term* Terms::of(Query* scope, Node* expression) {
    if (const auto known = by_expression_.find(expression); known != by_expression_.end()) {
        return known->second;
    }
    budget_.spend();

    const Term* term = nullptr;
    switch (nodeTag(expression)) {
    case T_Var:
        term = of_var(scope, castNode(Var, expression));
        break;
    case T_RelabelType:
        if (Node* argument = as_node(castNode(RelabelType, expression)->arg);
            pg::time_type_of(pg::call([&] { return exprType(argument); })) ==
            pg::time_type_of(castNode(RelabelType, expression)->resulttype)) {
            term = of(scope, argument);
        }
        break;
    case T_CoerceToDomain:
        term = of(scope, as_node(castNode(CoerceToDomain, expression)->arg));
        break;
    case T_CoalesceExpr:
        term = of_coalesce(scope, castNode(CoalesceExpr, expression));
        break;
    case T_FuncExpr:
        term = of_call(scope, expression, castNode(FuncExpr, expression)->funcid,
                       castNode(FuncExpr, expression)->args);
        break;
    case T_OpExpr:
        term = of_call(scope, expression, castNode(OpExpr, expression)->opfuncid,
                       castNode(OpExpr, expression)->args);
        break;
    default:
        break;
    }
    if (term == nullptr && knows_other_spellings_) {
        term = of_other_spelling(scope, expression);
    }
    if (term == nullptr) {
        term = intern({.kind = Term::Kind::opaque, .scope = scope, .node = expression});
    }
    return by_expression_[expression] = term;
}

const Term* Terms::of_other_spelling(Query* scope, Node* expression) {
    if (!(IsA(expression, FuncExpr) || IsA(expression, OpExpr) || IsA(expression, CoerceViaIO)) ||
        !pg::time_type_of(base_type_of(expression))) {
        return nullptr;
    }
    if (IsA(expression, FuncExpr) && is_time_bucket(castNode(FuncExpr, expression)->funcid)) {
        return of_time_bucket(scope, castNode(FuncExpr, expression));
    }
    const Term* term = from_epoch(scope, expression);
    return term != nullptr ? term : from_calendar(scope, expression);
}

const Term* Terms::of_output(Query* scope, Node* expression) {
    const Term* term = nullptr;
    if (const auto unit = output_units_.find(expression); unit != output_units_.end()) {
        term = unit->second == kCalendar ? of_calendar_output(scope, expression)
                                         : of_count(scope, expression, unit->second);
    }
    return term != nullptr ? term : of(scope, expression);
}

std::vector<const Term*> Terms::fixed_by(Query* scope, const std::vector<Node*>& keys) {
    std::vector<const Term*> terms;
    for (Node* key : keys) {
        const std::optional<std::int64_t> unit = unit_of(scope, key);
        terms.push_back(unit ? of_count(scope, key, *unit) : of_text(scope, key));
    }

    // A month fixes a time only along with its year, and so on.
    std::vector<std::vector<Node*>> chains{{}};
    for (std::size_t n = 0; n < chains.size(); ++n) {
        for (Node* key : keys) {
            std::vector<Node*> fields = chains[n];
            fields.push_back(key);
            if (const Term* term = of_fields(scope, fields)) {
                terms.push_back(term);
                chains.push_back(fields);
            }
        }
    }
    std::erase(terms, nullptr);
    return terms;
}

std::vector<Placed> Terms::outputs_behind(Query* scope, const Var* var) const {
    Query* body =
        var->varattno > 0 ? shape_.plain_body_of(scope, entry_at(scope, var->varno)) : nullptr;
    return body == nullptr ? std::vector<Placed>{} : shape::outputs_of(body, var->varattno);
}

const Term* Terms::of_encoded_column(Query* scope, const Var* var, std::int64_t unit) {
    const std::vector<Placed> outputs = outputs_behind(scope, var);
    for (const Placed& output : outputs) {
        const auto [known, is_new] = output_units_.try_emplace(output.expression, unit);
        if (known->second != unit) {
            return nullptr;
        }
        if (is_new) {
            of_output(output.scope, output.expression); // so that the unit reaches the tables
        }
    }
    return outputs.empty()
               ? nullptr
               : intern({.kind = Term::Kind::column,
                         .scope = scope,
                         .type = unit == kCalendar ? TimeType::wall_clock : TimeType::instant,
                         .entry = static_cast<int>(var->varno),
                         .column = var->varattno});
}

const Term* Terms::of_var(Query* scope, Var* var) {
    const auto type = pg::time_type_of(var->vartype);
    if (!type || var->varattno <= 0) {
        return nullptr;
    }
    scope = shape_.ancestor(scope, var->varlevelsup);
    if (Node* alias = shape::alias_of(entry_at(scope, var->varno), var->varattno)) {
        return of(scope, alias);
    }
    const Term* column = intern({.kind = Term::Kind::column,
                                 .scope = scope,
                                 .type = *type,
                                 .entry = static_cast<int>(var->varno),
                                 .column = var->varattno});

    // The step changes no date, but it tells the arithmetic that a date is a midnight.
    return type == TimeType::date ? apply(column, kFloorToDay) : column;
}

const Term* Terms::of_coalesce(Query* scope, const CoalesceExpr* coalesce) {
    const Term* term = nullptr;
    for (Node* argument : elements<Node>(coalesce->args)) {
        const Term* next = of(scope, argument);
        if (next->scope != scope) {
            return nullptr;
        }
        term = term == nullptr ? next
                               : intern({.kind = Term::Kind::coalesce,
                                         .scope = scope,
                                         .first = term,
                                         .second = next});
    }
    return term;
}

const Term* Terms::of_call(Query* scope, Node* call, Oid function, const List* arguments) {
    const std::vector<Node*> args = in_position(arguments);
    const auto arg = [&](std::size_t n) { return of(scope, args[n]); };
    switch (function) {
    case F_TIMESTAMP_DATE:
        return arg(0);
    case F_TIMESTAMPTZ_DATE:
    case F_TIMESTAMPTZ_TIMESTAMP:
        return cast(arg(0), TimeType::wall_clock, TimeType::instant);
    case F_TIMESTAMP_TIMESTAMPTZ:
        return cast(arg(0), TimeType::instant, TimeType::wall_clock);
    case F_DATE_TIMESTAMP:
        return cast(arg(0), TimeType::wall_clock, TimeType::date);
    case F_DATE_TIMESTAMPTZ:
        return cast(arg(0), TimeType::instant, TimeType::date);

    case F_TIMEZONE_TEXT_TIMESTAMPTZ:
    case F_TIMEZONE_INTERVAL_TIMESTAMPTZ:
        if (const Clock* clock = clock_of(args[0])) {
            return apply(arg(1), {.kind = Step::Kind::to_reading, .clock = clock});
        }
        return nullptr;
    case F_TIMEZONE_TEXT_TIMESTAMP:
    case F_TIMEZONE_INTERVAL_TIMESTAMP:
        if (const Clock* clock = clock_of(args[0])) {
            return apply(arg(1), {.kind = Step::Kind::to_instant, .clock = clock});
        }
        return nullptr;

    case F_DATE_TRUNC_TEXT_TIMESTAMP:
        return truncated(call, arg(1), args[0], nullptr);
    case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
        return truncated(call, arg(1), args[0], axis_.model_clock());
    case F_DATE_TRUNC_TEXT_TIMESTAMPTZ_TEXT:
        if (const Clock* clock = clock_of(args[2])) {
            return truncated(call, arg(1), args[0], clock);
        }
        return nullptr;

    case F_DATE_BIN_INTERVAL_TIMESTAMP_TIMESTAMP:
    case F_DATE_BIN_INTERVAL_TIMESTAMPTZ_TIMESTAMPTZ:
        if (const auto stride = constant_interval(args[0]);
            is_positive(stride) && stride->months == 0) {
            const auto origin = constant_timestamp(args[2]);
            return apply(arg(1), {.kind = Step::Kind::floor,
                                  .span = *stride,
                                  .origin = origin,
                                  .call = origin ? nullptr : call,
                                  .may_give_null = !origin});
        }
        return nullptr;

    case F_GENERATE_SERIES_TIMESTAMP_TIMESTAMP_INTERVAL:
    case F_GENERATE_SERIES_TIMESTAMPTZ_TIMESTAMPTZ_INTERVAL:
        if (is_positive(constant_interval(args[2]))) {
            return intern({.kind = Term::Kind::series,
                           .scope = scope,
                           .node = call,
                           .first = arg(0),
                           .second = arg(1)});
        }
        return nullptr;
    default:
        break;
    }

    if (const auto which = pg::call([&] { return shape::parameter_of(call); });
        which != shape::Parameter::none) {
        const auto type = pg::time_type_of(castNode(FuncExpr, call)->funcresulttype);
        const auto kind = which == shape::Parameter::start ? Term::Kind::start : Term::Kind::end;
        return type ? intern({.kind = kind, .scope = scope, .type = *type, .node = call}) : nullptr;
    }
    if (pg::call([&] { return shape::is_own_function(function, "bucket"); })) {
        return of_bucket(scope, call, args);
    }
    return of_sum(scope, function, args);
}

const Term* Terms::of_sum(Query* scope, Oid function, const std::vector<Node*>& arguments) {
    struct Sum {
        Oid function;
        TimeType type;
        std::size_t time; // which of the two arguments
        int sign;
        std::optional<core::Span> (*read)(Node*);
    };
    constexpr Sum kSums[] = {
        {F_TIMESTAMPTZ_PL_INTERVAL, TimeType::instant, 0, 1, constant_interval},
        {F_TIMESTAMPTZ_MI_INTERVAL, TimeType::instant, 0, -1, constant_interval},
        {F_INTERVAL_PL_TIMESTAMPTZ, TimeType::instant, 1, 1, constant_interval},
        {F_TIMESTAMP_PL_INTERVAL, TimeType::wall_clock, 0, 1, constant_interval},
        {F_TIMESTAMP_MI_INTERVAL, TimeType::wall_clock, 0, -1, constant_interval},
        {F_INTERVAL_PL_TIMESTAMP, TimeType::wall_clock, 1, 1, constant_interval},
        {F_DATE_PL_INTERVAL, TimeType::date, 0, 1, constant_interval},
        {F_DATE_MI_INTERVAL, TimeType::date, 0, -1, constant_interval},
        {F_INTERVAL_PL_DATE, TimeType::date, 1, 1, constant_interval},
        {F_DATE_PLI, TimeType::date, 0, 1, constant_days},
        {F_DATE_MII, TimeType::date, 0, -1, constant_days},
        {F_INTEGER_PL_DATE, TimeType::date, 1, 1, constant_days},
    };
    const Sum* sum = std::ranges::find(kSums, function, &Sum::function);
    const auto span = sum == std::end(kSums) ? std::nullopt : sum->read(arguments[1 - sum->time]);
    return span ? plus(of(scope, arguments[sum->time]), sum->type, *span, sum->sign) : nullptr;
}

const Term* Terms::of_bucket(Query* scope, Node* call, const std::vector<Node*>& arguments) {
    if (arguments.size() < 3) {
        return nullptr;
    }
    const auto grain = constant_interval(arguments[0]);
    const auto zone = constant_text(arguments[2]);
    const Clock* clock = zone ? axis_.clocks().named(zone->c_str()) : nullptr;
    if (!grain || core::check_grain(*grain) || clock == nullptr) {
        return nullptr;
    }
    const Term* term = of(scope, arguments[1]);
    Step floor{.kind = Step::Kind::floor, .clock = clock, .span = *grain, .call = call};

    std::optional<core::Instant> origin;
    if (arguments.size() > 3) {
        origin = constant_timestamp(arguments[3]);
        if (const Const* value = fold(arguments[3]);
            !origin && (value == nullptr || !value->constisnull)) {
            floor.may_give_null = true;
            return apply(term, floor);
        }
    }
    const core::Grid grid(*grain, pg::TimeZone::named(*zone), origin);
    if (!grid.follows_calendar()) {
        return apply(term, {.kind = Step::Kind::floor, .span = *grain, .origin = grid.origin()});
    }

    // The bucket is a plain floor of the wall-clock reading, unless a boundary can fall within a
    // clock change, or on a day that some months lack.
    const core::WallClock reading = grid.key(0, TimeType::wall_clock);
    if (!clock->disturbs(reading, reading) && (grain->months == 0 || is_start_of_month(reading))) {
        return on_clock(term, clock,
                        {.kind = Step::Kind::floor, .span = *grain, .origin = reading});
    }
    const core::Grid& model = axis_.grid();
    floor.keeps_boundaries = clock == axis_.model_clock() && model.follows_calendar() &&
                             core::is_multiple_of(model.grain(), *grain) &&
                             model.key(0, TimeType::wall_clock) == reading;
    return apply(term, floor);
}

// time_bucket(width, time [, origin | offset | zone]). Without a zone it counts in UTC, from Monday
// 2000-01-03, or for months from 2000-01-01. The days of an instant's offset are those of the
// session's zone, and so have no fixed length.
const Term* Terms::of_time_bucket(Query* scope, const FuncExpr* call) {
    const std::vector<Node*> arguments = in_position(call->args);
    if (arguments.size() != 2 && (arguments.size() != 3 || arguments[2] == nullptr)) {
        return nullptr;
    }
    const auto width = constant_interval(arguments[0]);
    if (!is_positive(width) ||
        (width->months != 0 && *width != core::Span{.months = width->months})) {
        return nullptr;
    }
    Step floor{.kind = Step::Kind::floor,
               .span = *width,
               .origin = width->months != 0 ? 0 : 2 * core::kDay};
    const Clock* clock = call->funcresulttype == TIMESTAMPTZOID && width->months != 0
                             ? axis_.clocks().fixed(0)
                             : nullptr;
    if (arguments.size() == 3) {
        const Oid type = base_type_of(arguments[2]);
        if (type == TEXTOID) {
            clock = clock_of(arguments[2]);
        } else if (const auto offset = constant_interval(arguments[2]);
                   offset && offset->months == 0 &&
                   (offset->days == 0 || call->funcresulttype != TIMESTAMPTZOID ||
                    axis_.model_clock()->spread() == 0)) {
            *floor.origin += offset->days * core::kDay + offset->micros;
        } else {
            floor.origin = type == TIMESTAMPOID || type == TIMESTAMPTZOID
                               ? constant_timestamp(arguments[2])
                               : std::nullopt;
        }
        const bool is_known =
            type == TEXTOID ? clock != nullptr
                            : floor.origin && width->months == 0 && call->funcresulttype != DATEOID;
        if (!is_known) {
            return nullptr;
        }
    }
    const Term* time = of(scope, arguments[1]);
    return clock != nullptr ? on_clock(time, clock, floor) : apply(time, floor);
}

// date_trunc of an instant by the given clock, or of a reading if there is none.
const Term* Terms::truncated(Node* call, const Term* term, Node* unit, const Clock* clock) {
    const auto name = constant_text(unit);
    std::optional<Step> floor = name ? truncation(*name) : std::nullopt;
    if (!floor) {
        return nullptr;
    }
    if (clock == nullptr) {
        return apply(term, *floor);
    }
    if (floor->span.micros == 0) {
        return on_clock(term, clock, *floor);
    }
    // Below a day, the result keeps the offset that the argument had.
    const bool is_regular = clock->common_jump() % floor->span.micros == 0;
    floor->origin = is_regular ? std::optional(-clock->least_offset()) : std::nullopt;
    floor->call = is_regular ? nullptr : call;
    return apply(term, *floor);
}

const Clock* Terms::clock_of(Node* zone) {
    if (const auto offset = constant_interval(zone)) {
        const bool is_plain = offset->months == 0 && offset->days == 0 &&
                              offset->micros % core::kSecond == 0 &&
                              std::abs(offset->micros) < core::kDay;
        return is_plain ? axis_.clocks().fixed(offset->micros) : nullptr;
    }
    const auto name = constant_text(zone);
    const Clock* clock = name ? axis_.clocks().named(name->c_str()) : nullptr;
    return clock != nullptr && clock->is_meant_by(name->c_str()) ? clock : nullptr;
}

// As PostgreSQL adds an interval: months, then days, each on the wall clock, and then the time.
const Term* Terms::plus(const Term* term, TimeType type, core::Span span, int sign) {
    for (const core::Span part :
         {core::Span{.months = sign * span.months}, core::Span{.days = sign * span.days},
          core::Span{.micros = sign * span.micros}}) {
        if (part.is_zero()) {
            continue;
        }
        const Step add{.kind = Step::Kind::add, .span = part};
        term = type == TimeType::instant && part.micros == 0
                   ? on_clock(term, axis_.model_clock(), add)
                   : apply(term, add);
    }
    return term;
}

const Term* Terms::cast(const Term* term, TimeType from, TimeType to) {
    if ((from == TimeType::instant) != (to == TimeType::instant)) {
        const auto kind = to == TimeType::instant ? Step::Kind::to_instant : Step::Kind::to_reading;
        term = apply(term, {.kind = kind, .clock = axis_.model_clock()});
    }
    return to == TimeType::date && from != to ? apply(term, kFloorToDay) : term;
}

const Term* Terms::apply(const Term* term, const Step& step) {
    return intern({.kind = Term::Kind::step, .scope = term->scope, .step = step, .first = term});
}

// Applies a step on readings to an instant.
const Term* Terms::on_clock(const Term* term, const Clock* clock, const Step& step) {
    const Term* reading = apply(term, {.kind = Step::Kind::to_reading, .clock = clock});
    return apply(apply(reading, step), {.kind = Step::Kind::to_instant, .clock = clock});
}

const Term* Terms::intern(const Term& term) {
    const Key key{term.kind, term.scope, term.entry, term.column,
                  term.node, term.first, term.second};
    for (auto [known, end] = terms_.equal_range(key); known != end; ++known) {
        if (known->second.step == term.step) {
            return &known->second;
        }
    }
    return &terms_.emplace(key, term)->second;
}

// The two sides as times of one kind, or null for a comparison of anything else.
std::pair<const Term*, const Term*> Terms::operands_of(Query* scope, const OpExpr* comparison) {
    const std::vector<Node*> sides = elements<Node>(comparison->args);
    if (const auto op = time_operator(comparison->opno)) {
        const bool on_instants = op->left == TimeType::instant || op->right == TimeType::instant;
        const TimeType common = on_instants ? TimeType::instant : TimeType::wall_clock;
        return {cast(of(scope, sides[0]), op->left, common),
                cast(of(scope, sides[1]), op->right, common)};
    }
    if (comparison->opfuncid == F_TEXTEQ) {
        const bool is_alike = picture_of(scope, sides[0]) == picture_of(scope, sides[1]);
        return {is_alike ? of_text(scope, sides[0]) : nullptr,
                is_alike ? of_text(scope, sides[1]) : nullptr};
    }
    for (Node* side : sides) {
        if (const std::optional<std::int64_t> unit = unit_of(scope, side)) {
            return {of_count(scope, sides[0], *unit), of_count(scope, sides[1], *unit)};
        }
    }
    return {};
}

std::vector<Comparison> Terms::comparisons(Query* scope, const std::vector<Node*>& conditions) {
    std::vector<Comparison> all;
    for (Node* qual : conditions) {
        budget_.spend();
        if (!by_qual_.contains(qual)) {
            by_qual_.emplace(qual, comparisons_in(scope, qual));
        }
        std::ranges::copy(by_qual_.at(qual), std::back_inserter(all));
    }
    return all;
}

std::vector<Comparison> Terms::comparisons_in(Query* scope, Node* qual) {
    std::vector<Comparison> found;
    const auto kind =
        IsA(qual, OpExpr) ? comparison_kind(castNode(OpExpr, qual)->opno) : std::nullopt;
    if (!kind) {
        return found;
    }
    const auto [left, right] = operands_of(scope, castNode(OpExpr, qual));
    if (left == nullptr || right == nullptr) {
        return found;
    }

    using enum TimeOperator::Kind;
    if (kind != at_least && kind != greater) {
        found.push_back({left, right, kind == less, kind == equal, qual});
    }
    if (kind != at_most && kind != less) {
        found.push_back({right, left, kind == greater, kind == equal, qual});
    }
    return found;
}

} // namespace strata::bounds
