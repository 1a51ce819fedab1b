#include "pg/create.h"

#include "pg/columns.h"
#include "pg/relation.h"
#include "pg/sql.h"

extern "C" {
#include <access/table.h>
#include <access/toast_compression.h>
#include <catalog/indexing.h>
#include <catalog/pg_authid.h>
#include <catalog/toasting.h>
#include <commands/tablecmds.h>
#include <commands/tablespace.h>
#include <commands/view.h>
#include <nodes/makefuncs.h>
#include <utils/syscache.h>
}

namespace strata::pg {
namespace {

// Guarded.
CreateStmt* statement_for(Oid schema, const char* name, TupleDesc columns) {
    CreateStmt* create = makeNode(CreateStmt);
    create->relation = makeRangeVar(get_namespace_name(schema), pstrdup(name), -1);
    for (int i = 0; i < columns->natts; ++i) {
        const auto* column = TupleDescAttr(columns, i);
        ColumnDef* definition = makeColumnDef(NameStr(column->attname), column->atttypid,
                                              column->atttypmod, column->attcollation);
        definition->storage = column->attstorage;
        if (CompressionMethodIsValid(column->attcompression)) {
            definition->compression = pstrdup(GetCompressionMethodName(column->attcompression));
        }
        create->tableElts = lappend(create->tableElts, definition);
    }
    return create;
}

void copy_constraints(Oid from, Oid to) {
    const std::optional<std::string> commands = select_value(
        {.text =
             "SELECT string_agg(command, ', ') FROM ("
             "SELECT format('ALTER %I SET NOT NULL', attname) FROM pg_attribute "
             "WHERE attrelid = $1 AND attnum > 0 AND attnotnull UNION ALL "
             "SELECT format('ADD CONSTRAINT %I %s', conname, pg_get_constraintdef(oid)) "
             "FROM pg_constraint WHERE conrelid = $1 AND contype = 'c') AS constraints(command)",
         .args = {{OIDOID, from}}});
    if (commands) {
        execute_ddl(fmt("ALTER TABLE {} {}", sql_name(to), *commands));
    }
}

} // namespace

Oid create_view_beside(Oid table, const std::string& name, TupleDesc columns, Query* query) {
    const FormData_pg_class beside = class_row(table);
    return call([&] {
        CreateStmt* create = statement_for(beside.relnamespace, name.c_str(), columns);
        create->options = lappend(NIL, makeDefElem(pstrdup("security_invoker"), nullptr, -1));
        const Oid view =
            DefineRelation(create, RELKIND_VIEW, beside.relowner, nullptr, nullptr).objectId;
        CommandCounterIncrement();
        StoreViewQuery(view, static_cast<Query*>(copyObjectImpl(query)), false);
        CommandCounterIncrement();
        return view;
    });
}

void retype_view(Oid view, TupleDesc columns) {
    call([&] {
        Relation attributes = table_open(AttributeRelationId, RowExclusiveLock);
        for (int i = 0; i < columns->natts; ++i) {
            const auto* wanted = TupleDescAttr(columns, i);
            HeapTuple tuple = SearchSysCacheCopyAttNum(view, wanted->attnum);
            if (!HeapTupleIsValid(tuple)) {
                elog(ERROR, "cache lookup failed for attribute %d of relation %u", i + 1, view);
            }
            auto* column = reinterpret_cast<Form_pg_attribute>(GETSTRUCT(tuple));
            column->atttypid = wanted->atttypid;
            column->atttypmod = wanted->atttypmod;
            column->attlen = wanted->attlen;
            column->attbyval = wanted->attbyval;
            column->attalign = wanted->attalign;
            column->attstorage = wanted->attstorage;
            CatalogTupleUpdate(attributes, &tuple->t_self, tuple);
        }
        table_close(attributes, RowExclusiveLock);
        CommandCounterIncrement();
    });
}

Oid create_table_like(Oid table, const std::string& name) {
    const FormData_pg_class like = class_row(table);
    TupleDesc columns = columns_of(table);
    Oid created = InvalidOid;

    // Bare columns, so that no expression and no event trigger is run with these rights.
    as_role(BOOTSTRAP_SUPERUSERID, {}, [&] {
        call([&] {
            CreateStmt* create = statement_for(like.relnamespace, name.c_str(), columns);
            create->tablespacename = get_tablespace_name(like.reltablespace);
            created =
                DefineRelation(create, RELKIND_RELATION, like.relowner, nullptr, nullptr).objectId;
            CommandCounterIncrement();
            NewRelationCreateToastTable(created, 0);
        });
    });
    if (like.relrewrite != InvalidOid) {
        mark_as_rewrite_of(created, like.relrewrite);
    }
    copy_constraints(table, created);
    return created;
}

void mark_as_rewrite_of(Oid table, Oid original) {
    for (const Oid relid : {table, class_row(table).reltoastrelid}) {
        call([&] {
            HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));
            if (HeapTupleIsValid(row)) {
                Relation classes = table_open(RelationRelationId, RowExclusiveLock);
                reinterpret_cast<Form_pg_class>(GETSTRUCT(row))->relrewrite = original;
                CatalogTupleUpdate(classes, &row->t_self, row);
                table_close(classes, RowExclusiveLock);
                CommandCounterIncrement();
            }
        });
    }
}

} // namespace strata::pg
