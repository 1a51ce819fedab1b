#include "query/chain.h"

namespace strata {

pg::Spool Chain::compute(IntervalNo interval, RangeQuery::Adapter adapt) {
    const pg::Spool rows(columns_);
    pg::with_scratch([&] {
        const pg::Spool previous = last_rows_ && last_ == interval - 1
                                       ? *last_rows_
                                       : query_.stored_before(interval, snapshot_);
        rows.fill([&](pg::RowSink sink) {
            query_.run_after(previous, interval, snapshot_, adapt, sink);
        });
    });
    if (last_rows_) {
        last_rows_->release();
    }
    last_rows_ = rows;
    last_ = interval;
    return rows;
}

} // namespace strata
