/*
 * Hides the differences between PostgreSQL 15 and 18. Other code is written for the newest version.
 */
#ifndef TIDEMARK_COMPAT_H
#define TIDEMARK_COMPAT_H

#include "catalog/pg_class.h"
#include "catalog/pg_database.h"
#include "catalog/pg_foreign_data_wrapper.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "executor/executor.h"
#include "parser/parse_relation.h"
#include "postmaster/bgworker.h"
#include "storage/lock.h"
#include "utils/acl.h"
#include "utils/guc_tables.h"

#if PG_VERSION_NUM < 150000
#error "tidemark needs PostgreSQL 15 or later"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#else
#define get_guc_variables(count) (*(count) = GetNumConfigOptions(), get_guc_variables())
#define member_can_set_role(member, role) is_member_of_role(member, role)

static inline AclResult
object_aclcheck(Oid catalog, Oid object, Oid role, AclMode mode)
{
	switch (catalog)
	{
		case DatabaseRelationId:
			return pg_database_aclcheck(object, role, mode);
		case ForeignDataWrapperRelationId:
			return pg_foreign_data_wrapper_aclcheck(object, role, mode);
		case ForeignServerRelationId:
			return pg_foreign_server_aclcheck(object, role, mode);
		case NamespaceRelationId:
			return pg_namespace_aclcheck(object, role, mode);
		case ProcedureRelationId:
			return pg_proc_aclcheck(object, role, mode);
		default:
			elog(ERROR, "unexpected catalog %u", catalog);
	}
}

static inline bool
object_ownercheck(Oid catalog, Oid object, Oid role)
{
	switch (catalog)
	{
		case ForeignServerRelationId:
			return pg_foreign_server_ownercheck(object, role);
		case RelationRelationId:
			return pg_class_ownercheck(object, role);
		default:
			elog(ERROR, "unexpected catalog %u", catalog);
	}
}
#endif

/*
 * Add the one range table entry that BeginCopyFrom() expects, and check that the current user may
 * insert into the columns. Their numbers are offset by FirstLowInvalidHeapAttributeNumber.
 */
static inline void
compat_add_copy_target(ParseState *state, Relation table, Bitmapset *columns)
{
	ParseNamespaceItem *item =
	    addRangeTableEntryForRelation(state, table, RowExclusiveLock, NULL, false, false);

#if PG_VERSION_NUM >= 160000
	item->p_perminfo->requiredPerms = ACL_INSERT;
	item->p_perminfo->insertedCols = columns;
	ExecCheckPermissions(state->p_rtable, list_make1(item->p_perminfo), true);
#else
	item->p_rte->requiredPerms = ACL_INSERT;
	item->p_rte->insertedCols = columns;
	ExecCheckRTPerms(state->p_rtable, true);
#endif
}

/* Version 18 can count a scan's searches. */
#if PG_VERSION_NUM >= 180000
#define compat_begin_index_scan(table, index, snapshot, nkeys)                                     \
	index_beginscan(table, index, snapshot, NULL, nkeys, 0)
#else
#define compat_begin_index_scan(table, index, snapshot, nkeys)                                     \
	index_beginscan(table, index, snapshot, nkeys, 0)
#endif

/* Before version 17, a background worker can connect only as a role that has LOGIN. */
#if PG_VERSION_NUM >= 170000
#define WORKERS_NEED_LOGIN false
#define WORKER_CONNECT_FLAGS BGWORKER_BYPASS_ROLELOGINCHECK
#else
#define WORKERS_NEED_LOGIN true
#define WORKER_CONNECT_FLAGS 0
#define LockHeldByMe(tag, mode, or_stronger) LockHeldByMe(tag, mode)
#endif

#endif
