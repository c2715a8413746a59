/*
 * A session on this database, which runs in the current transaction. A cursor would not survive a
 * commit, so each statement runs to completion at once, and its rows are kept in a spool.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "parser/parse_param.h"
#include "pgstat.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "base/memory.h"
#include "compat.h"
#include "protocol.h"
#include "rows/spool.h"
#include "rows/value.h"
#include "session/session.h"
#include "text/utf8.h"

typedef struct LocalSession
{
	Session session;
	MemoryContext memory; /* of the latest result */
	Spool *rows;
} LocalSession;

/* A DestReceiver that encodes the rows of the first result into the session's spool. */
typedef struct Receiver
{
	DestReceiver destination;
	LocalSession *local;
	bool binary;
	int results;        /* how many results have started */
	FmgrInfo *encoders; /* each column's send or output function */
	StringInfoData row;
	MemoryContext scratch; /* reset after each row */
} Receiver;

typedef struct ParameterTypes
{
	Oid *types;
	int count;
} ParameterTypes;

/* Record the first result's columns, and look up their encoders. */
static void
start_result(DestReceiver *destination, int operation, TupleDesc columns)
{
	Receiver *receiver = (Receiver *) destination;
	Session *session = &receiver->local->session;
	MemoryContext outer;

	if (++receiver->results > 1)
		return;
	outer = MemoryContextSwitchTo(receiver->local->memory);
	receiver->encoders = palloc(sizeof(FmgrInfo) * columns->natts);
	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(columns, i);
		ResultColumn *column = palloc(sizeof(ResultColumn));
		Oid encoder;
		bool varlena;

		column->name = pstrdup(NameStr(attribute->attname));
		column->typmod = attribute->atttypmod;
		column->type = getBaseTypeAndTypmod(attribute->atttypid, &column->typmod);
		session->columns = lappend(session->columns, column);
		(receiver->binary ? getTypeBinaryOutputInfo : getTypeOutputInfo)(column->type, &encoder,
		                                                                 &varlena);
		fmgr_info(encoder, &receiver->encoders[i]);
	}
	MemoryContextSwitchTo(outer);
}

/* Encode a non-NULL value in the statement's format. */
static Field
encode(Receiver *receiver, int column, Datum value)
{
	char *text;

	if (receiver->binary)
	{
		bytea *bytes = SendFunctionCall(&receiver->encoders[column], value);

		return (Field){VARDATA(bytes), (int) (VARSIZE(bytes) - VARHDRSZ)};
	}
	text = to_utf8(OutputFunctionCall(&receiver->encoders[column], value));
	return (Field){text, (int) strlen(text)};
}

static void
check_row_size(size_t size)
{
	if (size > MAX_ROW_SIZE)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("a row of %zu bytes is over the limit of %d MB", size, MAX_ROW_MEGABYTES),
		        errhint("Leave the row out with filter, or the column with mappings."));
}

/* Add up the sizes of the row's varlenas, without fetching or decompressing them. */
static size_t
size_of_long_values(const TupleTableSlot *slot)
{
	size_t size = 0;

	for (int i = 0; i < slot->tts_nvalid; i++)
		if (!slot->tts_isnull[i] && TupleDescAttr(slot->tts_tupleDescriptor, i)->attlen == -1)
			size += toast_raw_datum_size(slot->tts_values[i]);
	return size;
}

/* Encode one row into the spool. Its size is checked first, to avoid detoasting a huge value. */
static bool
take_row(TupleTableSlot *slot, DestReceiver *destination)
{
	Receiver *receiver = (Receiver *) destination;
	int ncolumns = slot->tts_tupleDescriptor->natts;
	MemoryContext outer;

	if (receiver->results > 1)
		return true;
	slot_getallattrs(slot);
	check_row_size(size_of_long_values(slot));
	outer = MemoryContextSwitchTo(receiver->scratch);
	resetStringInfo(&receiver->row);
	row_start(&receiver->row, ncolumns);
	for (int i = 0; i < ncolumns; i++)
		row_add(&receiver->row,
		        slot->tts_isnull[i] ? (Field){NULL, -1} : encode(receiver, i, slot->tts_values[i]));
	check_row_size(receiver->row.len);
	spool_append(receiver->local->rows, receiver->row.data, receiver->row.len);
	MemoryContextSwitchTo(outer);
	MemoryContextReset(receiver->scratch);
	return true;
}

static void
do_nothing(DestReceiver *destination)
{
}

static void
infer_parameter_types(ParseState *state, void *argument)
{
	ParameterTypes *inferred = argument;

	setup_parse_variable_parameters(state, &inferred->types, &inferred->count);
}

/* Run a statement whose parameters are text. As for a client, the parser infers their types. */
static int
execute_with_parameters(const Statement *statement, SPIExecuteOptions *options)
{
	int count = list_length(statement->parameters);
	ParameterTypes inferred = {palloc0(sizeof(Oid) * count), count};
	SPIPlanPtr plan = SPI_prepare_params(statement->sql.data, infer_parameter_types, &inferred,
	                                     CURSOR_OPT_PARALLEL_OK);

	options->params = makeParamList(count);
	for (int i = 0; i < count; i++)
	{
		ParamExternData *parameter = &options->params->params[i];
		char *text = list_nth(statement->parameters, i);
		Oid input;
		Oid input_parameter;

		parameter->ptype = OidIsValid(inferred.types[i]) ? inferred.types[i] : TEXTOID;
		parameter->pflags = PARAM_FLAG_CONST;
		parameter->isnull = text == NULL;
		getTypeInputInfo(parameter->ptype, &input, &input_parameter);
		parameter->value = OidInputFunctionCall(input, text, input_parameter, -1);
	}
	return SPI_execute_plan_extended(plan, options);
}

static void
local_send(Session *session, const Statement *statement, const char *formats)
{
	LocalSession *local = (LocalSession *) session;
	Receiver receiver = {{take_row, start_result, do_nothing, do_nothing, DestTuplestore},
	                     .local = local,
	                     .binary = formats[0] == FORMAT_BINARY};
	SPIExecuteOptions options = {.dest = &receiver.destination,
	                             .read_only = session->snapshot != NULL};
	TimestampTz sent = GetCurrentTimestamp();
	MemoryContext outer;
	int level;
	int result;

	MemoryContextReset(local->memory);
	outer = MemoryContextSwitchTo(local->memory);
	session->columns = NIL;
	local->rows = spool_create();
	initStringInfo(&receiver.row);
	receiver.scratch = AllocSetContextCreate(local->memory, "tidemark row", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(outer);

	/* Without this, pg_stat_activity would show the same rows for the whole transaction. */
	pgstat_clear_snapshot();
	level = values_pin(NULL);
	SPI_connect();

	/* A read-only statement uses the active snapshot, where any other takes a new one. */
	if (session->snapshot)
		PushActiveSnapshot(session->snapshot->local);
	result = statement->parameters ? execute_with_parameters(statement, &options)
	                               : SPI_execute_extended(statement->sql.data, &options);
	if (result < 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("a job cannot run this kind of statement"),
		        errhint("Leave out transaction control, and COPY to or from the client."));
	session->affected = (int64) SPI_processed;
	if (session->snapshot)
		PopActiveSnapshot();
	SPI_finish();
	values_unpin(level);
	session_waits[session->role] += GetCurrentTimestamp() - sent;
}

static bool
local_receive(Session *session, Chunk *chunk)
{
	return spool_next(((LocalSession *) session)->rows, chunk);
}

static void
local_close(Session *session)
{
	MemoryContextDelete(((LocalSession *) session)->memory);
}

Session *
local_session_open(void)
{
	static const SessionRoutines routines = {local_send, local_receive, NULL, local_close};
	LocalSession *local = palloc0(sizeof(LocalSession));

	local->session.routines = &routines;
	local->session.kind = SERVER_POSTGRESQL;
	local->memory = memory_create("tidemark result");
	return &local->session;
}
