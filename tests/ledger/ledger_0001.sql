BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL,
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0001');
CREATE TABLE events (
	id INTEGER NOT NULL,
	dataset TEXT NOT NULL,
	number INTEGER NOT NULL,
	kind TEXT NOT NULL,
	at TEXT NOT NULL,
	actor TEXT NOT NULL,
	"key" TEXT,
	previous TEXT NOT NULL,
	hash TEXT NOT NULL,
	body TEXT NOT NULL,
	PRIMARY KEY (id),
	CONSTRAINT events_in_order UNIQUE (dataset, number)
);
INSERT INTO "events" VALUES(1,'pay',1,'registration','2026-12-25T12:48:24+00:00','sam',NULL,'0000000000000000000000000000000000000000000000000000000000000000','6466082f5d75d47fc26c565e5e20258205dad5d842becdf316886b38ff8d713a','{}');
INSERT INTO "events" VALUES(2,'pay',2,'release','2026-12-25T12:48:24+00:00','zoë','f1','6466082f5d75d47fc26c565e5e20258205dad5d842becdf316886b38ff8d713a','33ccfceb101c36b1de80ff50a963a225d41679b4e58415532f9d2dea69609eba','{"epsilon": "1/10", "name": "性别"}');
CREATE TABLE heads (
	dataset TEXT NOT NULL,
	number INTEGER NOT NULL,
	hash TEXT NOT NULL,
	signature TEXT NOT NULL,
	signer TEXT NOT NULL,
	PRIMARY KEY (dataset)
);
INSERT INTO "heads" VALUES('pay',2,'33ccfceb101c36b1de80ff50a963a225d41679b4e58415532f9d2dea69609eba','1409c79d3d088b9e7cfbe709696432bc1dde30a77ae8dbec765c865c0483a99f72fac05d124e7ceff31aa66ceac6860a7c72c6a885c21ce2ac372ae807b3b70a','139e3940e64b5491722088d9a0d741628fc826e09475d341a780acde3c4b8070');
CREATE INDEX events_by_kind ON events (kind, dataset, number);
CREATE INDEX events_by_key ON events (dataset, "key", kind, number);
CREATE TRIGGER events_refuse_update BEFORE UPDATE ON events BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER events_refuse_delete BEFORE DELETE ON events BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER events_refuse_replace BEFORE INSERT ON events WHEN EXISTS (
        SELECT 1 FROM events WHERE id = NEW.id OR (dataset = NEW.dataset AND number = NEW.number)
    ) BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
COMMIT;
