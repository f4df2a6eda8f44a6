CREATE TABLE fuzzrec_facts (
	user_id TEXT NOT NULL,
	item_id TEXT NOT NULL,
	kind TEXT NOT NULL,
	number DOUBLE PRECISION,
	text TEXT,
	time DOUBLE PRECISION NOT NULL,
	revision BIGINT NOT NULL,
	PRIMARY KEY (user_id, item_id, kind)
);
CREATE INDEX ix_fuzzrec_facts_revision ON fuzzrec_facts (revision);
CREATE TABLE fuzzrec_store (
	version INTEGER NOT NULL,
	revision BIGINT NOT NULL
);
