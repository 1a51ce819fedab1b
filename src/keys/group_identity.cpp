#include "keys/group_identity.h"

#include "shape/expressions.h"

extern "C" {
#include <common/hashfn.h>
#include <nodes/nodeFuncs.h>
#include <utils/typcache.h>
}

namespace strata {
namespace {

// Guarded.
TypeCacheEntry* hashing_of(Node* expression) {
    return lookup_type_cache(getBaseType(exprType(expression)),
                             TYPECACHE_EQ_OPR_FINFO | TYPECACHE_HASH_PROC_FINFO);
}

} // namespace

bool has_one_spelling(Node* expression) {
    return pg::call([&] {
        int32 modifier = exprTypmod(expression);
        const Oid type = getBaseTypeAndTypmod(exprType(expression), &modifier);
        const Oid collation = exprCollation(expression);
        return shape::equal_means_same(expression) ||
               (modifier >= 0 &&
                (type == NUMERICOID || (type == BPCHAROID && collation != InvalidOid &&
                                        get_collation_isdeterministic(collation))));
    });
}

bool can_identify(Node* expression) {
    return has_one_spelling(expression) ||
           pg::call([&] { return hashing_of(expression)->hash_proc != InvalidOid; });
}

GroupIdentity::GroupIdentity(const std::vector<Node*>& groups, const std::vector<int>& indexes) {
    for (std::size_t n = 0; n < groups.size(); ++n) {
        const bool is_plain = has_one_spelling(groups[n]);
        TypeCacheEntry* type = pg::call([&] { return hashing_of(groups[n]); });
        columns_.push_back({indexes[n],
                            {type->typlen, type->typbyval},
                            pg::call([&] { return exprCollation(groups[n]); }),
                            is_plain ? nullptr : &type->hash_proc_finfo,
                            is_plain ? nullptr : &type->eq_opr_finfo});
    }
}

void GroupIdentity::append(Column& column, Datum value, bool is_null) {
    const std::size_t start = name_.bytes.size();
    if (is_null || column.hash == nullptr) {
        pg::append_image(name_.bytes, value, is_null, column.storage);
        const auto* image = reinterpret_cast<const unsigned char*>(name_.bytes.data() + start);
        name_.hash = hash_combine(name_.hash,
                                  hash_bytes(image, static_cast<int>(name_.bytes.size() - start)));
        return;
    }
    const uint32 hash = DatumGetUInt32(FunctionCall1Coll(column.hash, column.collation, value));
    name_.hash = hash_combine(name_.hash, hash);
    for (auto [met, end] = column.met.equal_range(hash); met != end; ++met) {
        const char* image = met->second.data();
        if (DatumGetBool(FunctionCall2Coll(column.equal, column.collation, value,
                                           pg::read_image(image, is_null)))) {
            name_.bytes += met->second;
            return;
        }
    }
    pg::append_image(name_.bytes, value, false, column.storage);
    column.met.emplace(hash, std::string_view(name_.bytes).substr(start));
}

const GroupIdentity::Name& GroupIdentity::of(TupleTableSlot* row) {
    name_.bytes.clear();
    name_.hash = 0;
    for (Column& column : columns_) {
        append(column, row->tts_values[column.index], row->tts_isnull[column.index]);
    }
    return name_;
}

const GroupIdentity::Name& GroupIdentity::of(std::string_view bytes) {
    name_.bytes.clear();
    name_.hash = 0;
    const char* next = bytes.data();
    for (Column& column : columns_) {
        bool is_null = false;
        const Datum value = pg::read_image(next, is_null);
        append(column, value, is_null);
    }
    return name_;
}

const std::string& GroupIdentity::spelling_of(TupleTableSlot* row) {
    spelling_.clear();
    for (const Column& column : columns_) {
        pg::append_image(spelling_, row->tts_values[column.index], row->tts_isnull[column.index],
                         column.storage);
    }
    return spelling_;
}

bool GroupIdentity::disagree(pg::Spool rows) {
    if (std::ranges::all_of(columns_,
                            [](const Column& column) { return column.hash == nullptr; })) {
        return false;
    }
    std::unordered_map<std::string, std::string> spellings;
    bool agree = true;
    rows([&](TupleTableSlot* row) {
        const std::string& spelling = spelling_of(row);
        return agree = spellings.try_emplace(of(row).bytes, spelling).first->second == spelling;
    });
    return !agree;
}

} // namespace strata
