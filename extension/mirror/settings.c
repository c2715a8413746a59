/* A mirror's settings, and how its members come by theirs. */
#include "postgres.h"

#include "base/arguments.h"
#include "catalog/catalog.h"
#include "mirror/roster.h"
#include "source/source.h"
#include "source/stamp.h"
#include "target/target.h"
#include "text/array.h"

/* A member must have its mirror's values of these. */
static const char *const shared[] = {"source", "target", "owner", "search_path", "target_triggers"};

/*
 * A member starts with its mirror's values of these, and follows a change unless it has its own.
 * The condition, in SQL, is for settings that suit only some members.
 */
static const struct
{
	const char *setting;
	const char *condition;
} inherited[] = {
    {"filter", "true"},
    {"mode", "mode <> 'replace'"},
    {"capture", "mode <> 'replace' AND watermark IS NULL"},
    {"on_delete", "mode <> 'replace'"},
    {"lookback", "watermark IS NOT NULL"},
    {"watermark_timezone", "true"},
    {"batch_size", "true"},
    {"on_bad_row", "true"},
    {"max_rejects", "true"},
    {"strip_nul", "true"},
    {"on_new_column", "true"},
    {"max_delete_share", "true"},
    {"synced_at_column", "true"},
    {"defer_indexes", "true"},
};

/* A member has no runs of its own for these to apply to. A job that joins may bring them along. */
static const char *const for_runs[] = {"notify", "timeout", "stale_after", "after_post"};

/* An UPDATE could set these, and they would then be ignored in silence. */
static const char *const for_one_table[] = {"source_table",
                                            "source_query",
                                            "target_table",
                                            "mappings",
                                            "key",
                                            "watermark",
                                            "tie_breakers",
                                            "initial_watermark",
                                            "initial_tie_breakers",
                                            "upper_bound_query",
                                            "checkpoint_key",
                                            "min_rows",
                                            "max_rows",
                                            "before_sql",
                                            "after_sql",
                                            "delete_check_interval"};

static void
validate_ends(const Job *job)
{
	const char *schema = job_text(job, "target_schema");
	const Dialect *source = dialect_of(connection_kind(job_text(job, "source"), job->owner));

	target_validate_server(job);
	if (schema && table_name_parse(schema, "target_schema")->schema.text)
		refuse_setting(psprintf("target_schema cannot be \"%s\"", schema),
		               "Name one schema, with no database.");
	if (!schema && text_equal(job_text(job, "source"), job_text(job, "target")))
		refuse_setting(psprintf("mirror \"%s\" would copy each table onto itself", job->name),
		               "Set source, target or target_schema.");
	if (job_text(job, "filter") &&
	    user_condition_parse(job_text(job, "filter"), source->syntax, "filter")->has_placeholders)
		refuse_setting("a mirror's filter cannot have a placeholder",
		               "Give that filter to a member.");
	foreach_ptr (char, name, job_texts(job, "exclude_columns"))
		(void) table_name_parse(name, "exclude_columns");
	foreach_ptr (JobPair, pair, job_computed_columns(job))
		(void) table_name_parse(pair->key, "computed_columns");
	source_validate_computed(&(Source){.dialect = source}, job);
	stamp_validate_zone(job_text(job, "watermark_timezone"));
}

void
mirror_validate(const Job *job)
{
	for (size_t i = 0; i < lengthof(for_one_table); i++)
		if (job_text(job, for_one_table[i]))
			refuse_setting(psprintf("mirror \"%s\" cannot have %s", job->name, for_one_table[i]),
			               "That setting is for one table. Give it to a member.");
	if (!job_is(job, "mode", "upsert") && !job_is(job, "mode", "history"))
		refuse_setting(
		    psprintf("mirror \"%s\" cannot have mode %s", job->name, job_text(job, "mode")),
		    "Use upsert or history. A member may have any mode.");
	if (!job_text(job, "capture") || job_is(job, "capture", "watermark"))
		refuse_setting(psprintf("mirror \"%s\" needs a capture that suits every table", job->name),
		               "Leave capture at auto, and name the watermark columns in watermarks.");
	if (!job_is(job, "checkpoint_in", "target"))
		refuse_setting(psprintf("mirror \"%s\" cannot change checkpoint_in", job->name),
		               "It commits its checkpoints with its rows.");
	if (job_text(job, "target") && job_int(job, "parallelism", 1) != 1)
		refuse_setting(
		    psprintf("mirror \"%s\" cannot have parallelism, since its target is remote",
		             job->name),
		    "Parallel writers load only this database. Run the mirror in its target, or leave parallelism at 1.");
	validate_ends(job);
}

void
mirror_validate_member(const Job *job)
{
	Job *mirror = job_find(job->mirror);

	if (!job_is(job, "kind", "sync"))
		refuse_setting(psprintf("\"%s\" is a %s, and cannot be a member of a mirror", job->name,
		                        job_text(job, "kind")),
		               "Leave its setting mirror NULL.");
	if (!mirror || !job_is(mirror, "kind", "mirror"))
		refuse_setting(
		    psprintf("job \"%s\" cannot join \"%s\", which is no mirror", job->name, job->mirror),
		    "Create that with tidemark.create_mirror first.");
	for (size_t i = 0; i < lengthof(shared); i++)
		if (!text_equal(job_text(job, shared[i]), job_text(mirror, shared[i])))
			refuse_setting(
			    psprintf("job \"%s\" must have the same %s as its mirror \"%s\"", job->name,
			             shared[i], mirror->name),
			    "Set it to the mirror's in the same UPDATE. A change of the mirror's reaches all members.");
	if (job_text(job, "target") && !job_is(job, "checkpoint_in", "target"))
		refuse_setting(psprintf("member \"%s\" must keep its checkpoint in the target", job->name),
		               "Set checkpoint_in to target in the same UPDATE.");
}

/* This goes through SQL as the current user, so that create_job's checks and grants apply. */
void
settings_create_member(const Job *mirror, const Candidate *candidate, bool only)
{
	StringInfo sql = makeStringInfo();
	Session *session = local_session_open();

	appendStringInfoString(
	    sql, "SELECT tidemark.create_job(name => $2, mirror => m.name, source_table => $3, "
	         "target_table => $4, watermark => $5");
	for (size_t i = 0; i < lengthof(shared); i++)
		appendStringInfo(sql, ", %1$s => m.%1$s", shared[i]);
	for (size_t i = 0; i < lengthof(inherited); i++)
	{
		const char *setting = inherited[i].setting;
		const char *own = NULL;

		if (strcmp(setting, "capture") == 0 && (!candidate->key || candidate->watermark))
			own = "'auto'";
		else if (strcmp(setting, "lookback") == 0 && !candidate->watermark)
			own = "NULL";
		else if (!candidate->key && strcmp(setting, "mode") == 0)
			own = "'replace'";
		else if (!candidate->key && strcmp(setting, "on_delete") == 0)
			own = "'delete'";
		appendStringInfo(sql, ", %s => %s%s", setting, own ? own : "m.", own ? "" : setting);
	}
	appendStringInfoString(sql,
	                       ") FROM tidemark.sync_job m WHERE m.name OPERATOR(pg_catalog.=) $1");
	(void) session_query(session, sql->data, 5, mirror->name, candidate->job_name,
	                     psprintf("%s%s", only ? "ONLY " : "", candidate->source_table),
	                     candidate->target_table, candidate->watermark);
	session_close(session);
}

static bool
is_newly_given(const Job *old, const Job *member, const char *setting)
{
	return !old || !text_equal(old->mirror, member->mirror) ||
	       !text_equal(job_text(old, setting), job_text(member, setting));
}

/* A setting is the member's own from when it is given another value than the mirror's. */
void
mirror_note_own_settings(const Job *old, const Job *member)
{
	const Job *mirror = job_find(member->mirror);
	List *given = NIL;
	List *own = NIL;

	for (size_t i = 0; i < lengthof(for_runs); i++)
		if (job_text(member, for_runs[i]) && is_newly_given(old, member, for_runs[i]))
			ereport(WARNING, errmsg("%s of member \"%s\" is ignored, since its mirror's applies",
			                        for_runs[i], member->name));
	for (size_t i = 0; i < lengthof(inherited); i++)
	{
		char *setting = unconstify(char *, inherited[i].setting);

		if (!is_newly_given(old, member, setting))
			continue;
		given = lappend(given, setting);
		if (!text_equal(job_text(member, setting), job_text(mirror, setting)))
			own = lappend(own, setting);
	}
	catalog_query("UPDATE tidemark.sync_job_state SET own_settings = $3::text[] || "
	              "  ARRAY(SELECT unnest(own_settings) EXCEPT SELECT unnest($2::text[])) "
	              "WHERE job_name = $1",
	              3, member->name, texts_to_literal(given), texts_to_literal(own));
}

/* One UPDATE makes all changes, since a member may be valid only with all of them. */
void
mirror_update_members(const Job *old, const Job *mirror)
{
	Statement *update = statement_make("UPDATE tidemark.sync_job SET name = name", 0);
	Session *session = local_session_open();

	for (size_t i = 0; i < lengthof(shared) + lengthof(inherited); i++)
	{
		bool is_shared = i < lengthof(shared);
		const char *setting = is_shared ? shared[i] : inherited[i - lengthof(shared)].setting;

		if (text_equal(job_text(old, setting), job_text(mirror, setting)))
			continue;
		if (is_shared)
		{
			appendStringInfo(&update->sql, ", %s = $%d", setting,
			                 statement_add(update, job_text(mirror, setting)));
			continue;
		}
		appendStringInfo(
		    &update->sql,
		    ", %1$s = CASE WHEN %2$s AND NOT EXISTS (SELECT FROM tidemark.sync_job_state "
		    "WHERE job_name = name AND '%1$s' = ANY (own_settings)) THEN $%3$d ELSE %1$s END",
		    setting, inherited[i - lengthof(shared)].condition,
		    statement_add(update, job_text(mirror, setting)));
	}
	if (update->parameters)
	{
		appendStringInfo(&update->sql, " WHERE mirror = $%d", statement_add(update, mirror->name));
		(void) session_fetch(session, update);
	}
	session_close(session);
}
