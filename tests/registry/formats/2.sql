PRAGMA journal_mode = WAL;
BEGIN TRANSACTION;
CREATE TABLE attempts (
    id TEXT PRIMARY KEY,
    task INTEGER NOT NULL REFERENCES tasks,
    fence INTEGER NOT NULL,
    incarnation TEXT NOT NULL,
    round INTEGER NOT NULL,
    number INTEGER NOT NULL,
    agent TEXT NOT NULL,
    model TEXT,
    host TEXT NOT NULL,
    base TEXT NOT NULL,
    start TEXT NOT NULL,
    conflicts TEXT NOT NULL DEFAULT '[]',
    resumes TEXT,
    allowance REAL,
    change TEXT,
    state TEXT NOT NULL DEFAULT 'live' CHECK (state IN ('live', 'fenced', 'ended')),
    lapsed INTEGER NOT NULL DEFAULT 0,
    stalled INTEGER NOT NULL DEFAULT 0,
    stop TEXT,
    cursor INTEGER NOT NULL DEFAULT 0,
    verdict TEXT NOT NULL DEFAULT 'unknown' CHECK (verdict IN ('busy', 'idle', 'unknown', 'dead')),
    source TEXT NOT NULL DEFAULT 'no event yet',
    outcome TEXT,
    fault TEXT,
    detail TEXT,
    failure TEXT,
    charged INTEGER NOT NULL DEFAULT 0,
    commit_id TEXT,
    uncollected INTEGER NOT NULL DEFAULT 0,
    unacknowledged INTEGER NOT NULL DEFAULT 0,  -- it has ended, and its host is yet to be told so
    session TEXT,
    input_tokens INTEGER,
    output_tokens INTEGER,
    cost_usd REAL,
    launched_at REAL NOT NULL,
    started_at REAL,
    seen_at REAL,
    ended_at REAL, is_review INTEGER NOT NULL DEFAULT 0, document TEXT,
    UNIQUE (task, fence),
    CONSTRAINT "a retry records what changed" CHECK (number = 1 OR change NOTNULL),
    CONSTRAINT "a fault costs no attempt" CHECK (NOT charged OR fault ISNULL)
);
INSERT INTO "attempts" VALUES('T4.1',4,1,'e6b304be800e5dfe',1,1,'doer',NULL,'local','11c2408a60403fa725f6bc432bd5061ea466a321','11c2408a60403fa725f6bc432bd5061ea466a321','[]',NULL,NULL,NULL,'ended',0,0,NULL,3,'dead','its keeper','question',NULL,'The agent asked a question.',NULL,0,NULL,0,0,NULL,NULL,NULL,NULL,1.79908368473150277137e+09,1.79908368487805700301e+09,1.79908368492827177046e+09,1.79908368501232171056e+09,0,NULL);
INSERT INTO "attempts" VALUES('T1.1',1,1,'0165b6bd935b19da',1,1,'doer',NULL,'local','11c2408a60403fa725f6bc432bd5061ea466a321','11c2408a60403fa725f6bc432bd5061ea466a321','[]',NULL,NULL,NULL,'ended',0,0,NULL,5,'dead','its keeper','passed',NULL,'',NULL,0,'a69b323824dc259774384e4496e91284c54b404b',0,0,NULL,NULL,NULL,NULL,1.79908368473150277137e+09,1.79908368489209294317e+09,1.79908368504775142667e+09,1.79908368508799099919e+09,0,NULL);
INSERT INTO "attempts" VALUES('T3.1',3,1,'9cf53c95ed181f63',1,1,'doer',NULL,'local','11c2408a60403fa725f6bc432bd5061ea466a321','11c2408a60403fa725f6bc432bd5061ea466a321','[]',NULL,NULL,NULL,'ended',0,0,NULL,2,'dead','its keeper','red',NULL,'','`test -f never` exits with 1.

$ test -f never
',1,'59584fffaf4f288e3ca2e1a7f219b9e55d2f1678',0,0,NULL,NULL,NULL,NULL,1.79908368473150277137e+09,1.79908368489307522774e+09,1.79908368489307522774e+09,1.79908368502413773537e+09,0,NULL);
INSERT INTO "attempts" VALUES('T8.1',8,1,'79f0c52c2f4d0461',1,1,'doer',NULL,'local','11c2408a60403fa725f6bc432bd5061ea466a321','11c2408a60403fa725f6bc432bd5061ea466a321','[]',NULL,NULL,NULL,'ended',0,0,NULL,2,'dead','its keeper','passed',NULL,'',NULL,0,'0877e817e93c30b9a578a383ff5a86bb39a6fd09',0,0,NULL,NULL,NULL,NULL,1.79908368473150277137e+09,1.7990836848980705738e+09,1.7990836848980705738e+09,1.79908368505249023432e+09,0,NULL);
INSERT INTO "attempts" VALUES('T3.2',3,2,'094e43c3a3c01b75',1,2,'doer',NULL,'local','11c2408a60403fa725f6bc432bd5061ea466a321','59584fffaf4f288e3ca2e1a7f219b9e55d2f1678','[]',NULL,NULL,'the failure is attached','ended',0,0,NULL,2,'dead','its keeper','red',NULL,'','`test -f never` exits with 1.

$ test -f never
',1,'0cd800108dc8608de75ca5f8aa7b87aba3048b30',0,0,NULL,NULL,NULL,NULL,1.79908368519704842569e+09,1.79908368533106756206e+09,1.79908368533106756206e+09,1.79908368540476775168e+09,0,NULL);
INSERT INTO "attempts" VALUES('T2.1',2,1,'7b1352892debd157',1,1,'doer',NULL,'local','de7ccafcb0d03b1a81bc15f289773c92170a4e05','201ddc2a7e053afd558748f75750c617dbba6f1a','[]',NULL,NULL,NULL,'ended',0,0,NULL,2,'dead','its keeper','passed',NULL,'',NULL,0,'390f75d0d7513ef03014f6351e24d1356bbe2fde',0,0,NULL,NULL,NULL,NULL,1.79908368552464389801e+09,1.79908368565813851355e+09,1.79908368565813851355e+09,1.79908368570617437356e+09,0,NULL);
INSERT INTO "attempts" VALUES('T3.3',3,3,'83962de5f44a1e01',1,3,'doer',NULL,'local','de7ccafcb0d03b1a81bc15f289773c92170a4e05','f4f6400448ff3c2d5a4101b447d4dc6349218c14','[]',NULL,NULL,'the failure is attached; it starts from a newer base, de7ccafcb0d0','ended',0,0,NULL,2,'dead','its keeper','red',NULL,'','`test -f never` exits with 1.

$ test -f never
',1,'6f916a10aba8789503f4df8cd6f48b5cca83f881',0,0,NULL,NULL,NULL,NULL,1.79908368556689929958e+09,1.79908368568103909498e+09,1.79908368568103909498e+09,1.79908368572544288639e+09,0,NULL);
INSERT INTO "attempts" VALUES('T3.4',3,4,'c0109611836b5d18',1,4,'doer',NULL,'local','de7ccafcb0d03b1a81bc15f289773c92170a4e05','6f916a10aba8789503f4df8cd6f48b5cca83f881','[]',NULL,NULL,'doer starts a fresh conversation, as there is no other agent; the failure is attached','ended',0,0,NULL,2,'dead','its keeper','red',NULL,'','`test -f never` exits with 1.

$ test -f never
',1,'0c79e42c4839976c671d080a3d9eee4c23b3b701',0,0,NULL,NULL,NULL,NULL,1.79908368584573602672e+09,1.79908368591948390011e+09,1.79908368591948390011e+09,1.7990836859707331658e+09,0,NULL);
INSERT INTO "attempts" VALUES('T3.5',3,5,'015205b1d8ff9f56',1,5,'doer',NULL,'local','c95964fa6a983ae92a3322edf34b432b30f38749','e2307efac2d2654115735eaf09bf5b5b688a1e75','[]',NULL,NULL,'the failure is attached; it starts from a newer base, c95964fa6a98','ended',0,0,NULL,2,'dead','its keeper','red',NULL,'','`test -f never` exits with 1.

$ test -f never
',1,'25454c897656d193e4acbc373e0233eb73c95942',0,0,NULL,NULL,NULL,NULL,1.79908368606846857072e+09,1.79908368614285159108e+09,1.79908368614285159108e+09,1.79908368619206929205e+09,0,NULL);
INSERT INTO "attempts" VALUES('T3.6',3,6,'bff5d97cfa139481',1,6,'doer',NULL,'local','c95964fa6a983ae92a3322edf34b432b30f38749','25454c897656d193e4acbc373e0233eb73c95942','[]',NULL,NULL,'the failure is attached','ended',0,0,NULL,2,'dead','its keeper','red',NULL,'','`test -f never` exits with 1.

$ test -f never
',1,'2c9eac87e7a6ade66afeadb05f068530bdc5a35f',0,0,NULL,NULL,NULL,NULL,1.7990836862677443027e+09,1.79908368632588124272e+09,1.79908368632588124272e+09,1.79908368635921454424e+09,0,NULL);
INSERT INTO "attempts" VALUES('T9.1',9,1,'37a627a3ea28cac7',1,1,'doer',NULL,'local','c95964fa6a983ae92a3322edf34b432b30f38749','c95964fa6a983ae92a3322edf34b432b30f38749','[]',NULL,NULL,NULL,'ended',0,0,NULL,2,'dead','its keeper','passed',NULL,'',NULL,0,'04d494da1981fb75e68b223923157374f4d055e3',0,0,NULL,NULL,NULL,NULL,1.79908368721453881268e+09,1.79908368730336403851e+09,1.79908368730336403851e+09,1.7990836873429987431e+09,0,NULL);
INSERT INTO "attempts" VALUES('T11.1',11,1,'f221d92b71a3de50',1,1,'doer',NULL,'local','c95964fa6a983ae92a3322edf34b432b30f38749','c95964fa6a983ae92a3322edf34b432b30f38749','[]',NULL,NULL,NULL,'live',0,0,NULL,1,'unknown','no event yet',NULL,NULL,NULL,NULL,0,NULL,0,0,NULL,NULL,NULL,NULL,1.79908368818842411039e+09,1.79908368827733659749e+09,1.79908368827733659749e+09,NULL,0,NULL);
INSERT INTO "attempts" VALUES('T10.1',10,1,'20b1e8347c5282fd',1,1,'limited',NULL,'local','c95964fa6a983ae92a3322edf34b432b30f38749','c95964fa6a983ae92a3322edf34b432b30f38749','[]',NULL,NULL,NULL,'ended',0,0,NULL,4,'dead','its keeper','fault','killed','The agent got SIGKILL from outside.',NULL,0,NULL,0,0,NULL,NULL,NULL,NULL,1.79908368859229707715e+09,1.79908368867643117909e+09,1.79908368875231337545e+09,1.79908368878947043422e+09,0,NULL);
CREATE TABLE changes (
    id INTEGER PRIMARY KEY,
    task INTEGER NOT NULL REFERENCES tasks,
    kind TEXT NOT NULL,
    old TEXT,
    new TEXT,
    reason TEXT,
    who TEXT NOT NULL,
    at REAL NOT NULL
);
INSERT INTO "changes" VALUES(1,6,'cancel','open',NULL,'Not wanted','root',1.79908368386037230491e+09);
INSERT INTO "changes" VALUES(2,7,'override','open',NULL,'Done elsewhere','root',1.7990836840957815647e+09);
INSERT INTO "changes" VALUES(3,3,'retry',NULL,'the failure is attached',NULL,'radar',1.79908368519704842569e+09);
INSERT INTO "changes" VALUES(4,3,'retry',NULL,'the failure is attached; it starts from a newer base, de7ccafcb0d0',NULL,'radar',1.79908368556689929958e+09);
INSERT INTO "changes" VALUES(5,3,'retry',NULL,'doer starts a fresh conversation, as there is no other agent; the failure is attached',NULL,'radar',1.79908368584573602672e+09);
INSERT INTO "changes" VALUES(6,3,'retry',NULL,'the failure is attached; it starts from a newer base, c95964fa6a98',NULL,'radar',1.79908368606846857072e+09);
INSERT INTO "changes" VALUES(7,3,'retry',NULL,'the failure is attached',NULL,'radar',1.7990836862677443027e+09);
INSERT INTO "changes" VALUES(8,5,'accept','test -f e','test -s e',NULL,'root',1.79908368667180776595e+09);
CREATE TABLE claims (
    id INTEGER PRIMARY KEY,
    task INTEGER NOT NULL REFERENCES tasks,
    attempt TEXT REFERENCES attempts,
    text TEXT NOT NULL,
    at REAL NOT NULL
);
INSERT INTO "claims" VALUES(1,1,'T1.1','Note recorded.
Done',1.79908368516025900839e+09);
INSERT INTO "claims" VALUES(2,10,'T10.1','Note recorded.',1.79908368897794604304e+09);
CREATE TABLE dependencies (
    task INTEGER NOT NULL REFERENCES tasks,
    needs INTEGER NOT NULL REFERENCES tasks CHECK (needs <> task), built_on TEXT,
    PRIMARY KEY (task, needs)
) WITHOUT ROWID;
INSERT INTO "dependencies" VALUES(2,1,NULL);
INSERT INTO "dependencies" VALUES(5,3,NULL);
CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    at REAL NOT NULL,
    kind TEXT NOT NULL,
    task INTEGER,
    attempt TEXT,
    text TEXT NOT NULL,
    data TEXT
);
INSERT INTO "events" VALUES(1,1.7990836818909487724e+09,'opened',1,NULL,'opened',NULL);
INSERT INTO "events" VALUES(2,1.79908368214613151553e+09,'opened',2,NULL,'opened',NULL);
INSERT INTO "events" VALUES(3,1.79908368239713430409e+09,'opened',3,NULL,'opened',NULL);
INSERT INTO "events" VALUES(4,1.79908368263040924078e+09,'opened',4,NULL,'opened',NULL);
INSERT INTO "events" VALUES(5,1.79908368286561942098e+09,'opened',5,NULL,'opened',NULL);
INSERT INTO "events" VALUES(6,1.79908368312685656544e+09,'opened',6,NULL,'opened',NULL);
INSERT INTO "events" VALUES(7,1.79908368338781166073e+09,'opened',7,NULL,'opened',NULL);
INSERT INTO "events" VALUES(8,1.7990836836372013092e+09,'opened',8,NULL,'opened',NULL);
INSERT INTO "events" VALUES(9,1.79908368386037230491e+09,'cancelled',6,NULL,'cancelled by root',NULL);
INSERT INTO "events" VALUES(10,1.7990836840957815647e+09,'overridden',7,NULL,'closed without a pass by root: Done elsewhere',NULL);
INSERT INTO "events" VALUES(11,1799083684.49443,'run_started',NULL,NULL,'a run started',NULL);
INSERT INTO "events" VALUES(12,1.79908368473150277137e+09,'dispatched',4,'T4.1','attempt 1 of 6 goes to doer on local',NULL);
INSERT INTO "events" VALUES(13,1.79908368473150277137e+09,'dispatched',1,'T1.1','attempt 1 of 6 goes to doer on local',NULL);
INSERT INTO "events" VALUES(14,1.79908368473150277137e+09,'dispatched',3,'T3.1','attempt 1 of 6 goes to doer on local',NULL);
INSERT INTO "events" VALUES(15,1.79908368473150277137e+09,'dispatched',8,'T8.1','attempt 1 of 6 goes to doer on local',NULL);
INSERT INTO "events" VALUES(16,1.79908368503345227236e+09,'started',4,'T4.1','doer is at work on local',NULL);
INSERT INTO "events" VALUES(17,1.79908368503345227236e+09,'started',3,'T3.1','doer is at work on local',NULL);
INSERT INTO "events" VALUES(18,1.79908368503345227236e+09,'started',1,'T1.1','doer is at work on local',NULL);
INSERT INTO "events" VALUES(19,1.79908368503345227236e+09,'started',8,'T8.1','doer is at work on local',NULL);
INSERT INTO "events" VALUES(20,1.79908368503345227236e+09,'blocked',4,NULL,'doer asks: Which rate?','{"fix": "radar task answer T4 ''YOUR ANSWER'' --seen 26c52fcb"}');
INSERT INTO "events" VALUES(21,1.79908368507261180874e+09,'claimed',3,'T3.1','doer says it is done',NULL);
INSERT INTO "events" VALUES(22,1.7990836851138138771e+09,'claimed',8,'T8.1','doer says it is done',NULL);
INSERT INTO "events" VALUES(23,1.79908368515288209915e+09,'sent_back',3,'T3.1','`test -f never` exits with 1.','{"charged": true}');
INSERT INTO "events" VALUES(24,1.79908368516025900839e+09,'claimed',1,'T1.1','doer says it is done',NULL);
INSERT INTO "events" VALUES(25,1.79908368519704842569e+09,'dispatched',3,'T3.2','attempt 2 of 6 goes to doer on local',NULL);
INSERT INTO "events" VALUES(26,1.79908368526586627958e+09,'verified',8,'T8.1','passed its acceptance command','{"record": 6}');
INSERT INTO "events" VALUES(27,1.79908368527229714397e+09,'verified',1,'T1.1','passed its acceptance command','{"record": 7}');
INSERT INTO "events" VALUES(28,1.7990836854209697246e+09,'started',3,'T3.2','doer is at work on local',NULL);
INSERT INTO "events" VALUES(29,1.7990836854273734093e+09,'claimed',3,'T3.2','doer says it is done',NULL);
INSERT INTO "events" VALUES(30,1.79908368545122814181e+09,'landed',1,'T1.1','landed as de7ccafcb0d0','{"commit": "de7ccafcb0d03b1a81bc15f289773c92170a4e05", "tip": "de7ccafcb0d03b1a81bc15f289773c92170a4e05"}');
INSERT INTO "events" VALUES(31,1.79908368545122814181e+09,'landed',8,'T8.1','landed as 9438a81f83cf','{"commit": "9438a81f83cf2e1b7b9cd64642a0acbb3bef2859", "tip": "de7ccafcb0d03b1a81bc15f289773c92170a4e05"}');
INSERT INTO "events" VALUES(32,1.79908368551878762239e+09,'sent_back',3,'T3.2','`test -f never` exits with 1.','{"charged": true}');
INSERT INTO "events" VALUES(33,1.79908368552464389801e+09,'dispatched',2,'T2.1','attempt 1 of 6 goes to doer on local',NULL);
INSERT INTO "events" VALUES(34,1.79908368556689929958e+09,'dispatched',3,'T3.3','attempt 3 of 6 goes to doer on local',NULL);
INSERT INTO "events" VALUES(35,1.79908368568343591687e+09,'started',2,'T2.1','doer is at work on local',NULL);
INSERT INTO "events" VALUES(36,1.79908368568343591687e+09,'started',3,'T3.3','doer is at work on local',NULL);
INSERT INTO "events" VALUES(37,1.79908368572376370429e+09,'claimed',2,'T2.1','doer says it is done',NULL);
INSERT INTO "events" VALUES(38,1.79908368574789142603e+09,'claimed',3,'T3.3','doer says it is done',NULL);
INSERT INTO "events" VALUES(39,1.79908368583247971531e+09,'verified',2,'T2.1','passed its acceptance command','{"record": 12}');
INSERT INTO "events" VALUES(40,1.79908368583432531351e+09,'sent_back',3,'T3.3','`test -f never` exits with 1.','{"charged": true}');
INSERT INTO "events" VALUES(41,1.79908368584573602672e+09,'dispatched',3,'T3.4','attempt 4 of 6 goes to doer on local',NULL);
INSERT INTO "events" VALUES(42,1.79908368596255111701e+09,'landed',2,'T2.1','landed as c95964fa6a98','{"commit": "c95964fa6a983ae92a3322edf34b432b30f38749", "tip": "c95964fa6a983ae92a3322edf34b432b30f38749"}');
INSERT INTO "events" VALUES(43,1.79908368598191547391e+09,'started',3,'T3.4','doer is at work on local',NULL);
INSERT INTO "events" VALUES(44,1.79908368599163222311e+09,'claimed',3,'T3.4','doer says it is done',NULL);
INSERT INTO "events" VALUES(45,1.79908368605098819732e+09,'sent_back',3,'T3.4','`test -f never` exits with 1.','{"charged": true}');
INSERT INTO "events" VALUES(46,1.79908368606846857072e+09,'dispatched',3,'T3.5','attempt 5 of 6 goes to doer on local',NULL);
INSERT INTO "events" VALUES(47,1.79908368620754766467e+09,'started',3,'T3.5','doer is at work on local',NULL);
INSERT INTO "events" VALUES(48,1.79908368620754766467e+09,'claimed',3,'T3.5','doer says it is done',NULL);
INSERT INTO "events" VALUES(49,1.79908368625824975966e+09,'sent_back',3,'T3.5','`test -f never` exits with 1.','{"charged": true}');
INSERT INTO "events" VALUES(50,1.7990836862677443027e+09,'dispatched',3,'T3.6','attempt 6 of 6 goes to doer on local',NULL);
INSERT INTO "events" VALUES(51,1.79908368637185621264e+09,'started',3,'T3.6','doer is at work on local',NULL);
INSERT INTO "events" VALUES(52,1.79908368637185621264e+09,'claimed',3,'T3.6','doer says it is done',NULL);
INSERT INTO "events" VALUES(53,1.79908368641769480711e+09,'sent_back',3,'T3.6','`test -f never` exits with 1.','{"charged": true}');
INSERT INTO "events" VALUES(54,1.79908368641769480711e+09,'blocked',3,NULL,'All 6 attempts failed. The last: `test -f never` exits with 1.','{"fix": "radar task reopen T3 --reason ''try again'' --seen 83c4a39a"}');
INSERT INTO "events" VALUES(55,1.79908368642549753189e+09,'run_ended',NULL,NULL,'the run ended',NULL);
INSERT INTO "events" VALUES(56,1.79908368667180776595e+09,'edited',5,NULL,'root changed accept',NULL);
INSERT INTO "events" VALUES(57,1.79908368688259077071e+09,'opened',9,NULL,'opened',NULL);
INSERT INTO "events" VALUES(58,1.79908368712492918971e+09,'run_started',NULL,NULL,'a run started',NULL);
INSERT INTO "events" VALUES(59,1.79908368721453881268e+09,'dispatched',9,'T9.1','attempt 1 of 6 goes to doer on local',NULL);
INSERT INTO "events" VALUES(60,1.79908368735698962208e+09,'started',9,'T9.1','doer is at work on local',NULL);
INSERT INTO "events" VALUES(61,1.79908368735698962208e+09,'claimed',9,'T9.1','doer says it is done',NULL);
INSERT INTO "events" VALUES(62,1.79908368741857123372e+09,'verified',9,'T9.1','passed its acceptance command','{"record": 21}');
INSERT INTO "events" VALUES(63,1.79908368742306256291e+09,'run_ended',NULL,NULL,'the run ended',NULL);
INSERT INTO "events" VALUES(64,1.79908368766224956514e+09,'opened',10,NULL,'opened',NULL);
INSERT INTO "events" VALUES(65,1.7990836878671283722e+09,'opened',11,NULL,'opened',NULL);
INSERT INTO "events" VALUES(66,1.79908368818842411039e+09,'dispatched',11,'T11.1','attempt 1 of 6 goes to doer on local',NULL);
INSERT INTO "events" VALUES(67,1.79908368859229707715e+09,'dispatched',10,'T10.1','attempt 1 of 6 goes to limited on local',NULL);
INSERT INTO "events" VALUES(68,1.79908368861279034612e+09,'started',11,'T11.1','doer is at work on local',NULL);
INSERT INTO "events" VALUES(69,1.79908368897657442095e+09,'started',10,'T10.1','limited is at work on local',NULL);
INSERT INTO "events" VALUES(70,1.79908368897794604304e+09,'fault',10,'T10.1','no attempt is charged: The agent got SIGKILL from outside.','{"fault": "killed"}');
INSERT INTO "events" VALUES(71,1.79908368897794604304e+09,'paused',NULL,NULL,'host local is paused: The agent got SIGKILL from outside.','{"resource": "host local", "fault": "killed", "fix": null, "until": 1799083689.977946}');
INSERT INTO "events" VALUES(72,1.79908368917001724248e+09,'parked',10,NULL,'stopped by hand','{"fix": "radar go T10"}');
CREATE TABLE fleet (
    one INTEGER PRIMARY KEY CHECK (one = 1),
    id TEXT NOT NULL,  -- names this registry's folder on every host
    latch TEXT CHECK (latch IN ('stop', 'drain')),
    tick_at REAL,  -- when a driver last went round its loop
    notified INTEGER NOT NULL DEFAULT 0  -- the last event that notifications have dealt with
);
INSERT INTO "fleet" VALUES(1,'608c0d8d831d',NULL,1.79908368712492918971e+09,0);
CREATE TABLE hosts (
    name TEXT PRIMARY KEY,
    facts TEXT,
    reached_at REAL,
    problem TEXT,  -- null while the last try to reach it succeeded
    fix TEXT
, folder TEXT);
INSERT INTO "hosts" VALUES('local','{"agents":[],"path":"/usr/bin:/bin","python":"3.11.7","git":"2.39.5","psutil":true,"cpus":2,"memory_free":24655425536,"disk_free":79574458368}',1.7990836889741184711e+09,NULL,NULL,'/example/radar/worker');
CREATE TABLE landing_members (
    landing INTEGER NOT NULL REFERENCES landings,
    task INTEGER NOT NULL REFERENCES tasks,
    commit_id TEXT NOT NULL,  -- the member's commit in the train
    PRIMARY KEY (landing, task)
) WITHOUT ROWID;
INSERT INTO "landing_members" VALUES(1,1,'de7ccafcb0d03b1a81bc15f289773c92170a4e05');
INSERT INTO "landing_members" VALUES(1,8,'9438a81f83cf2e1b7b9cd64642a0acbb3bef2859');
INSERT INTO "landing_members" VALUES(2,2,'c95964fa6a983ae92a3322edf34b432b30f38749');
CREATE TABLE landings (
    id INTEGER PRIMARY KEY,
    project TEXT NOT NULL REFERENCES projects ON UPDATE CASCADE,
    old TEXT NOT NULL,
    tip TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'intended' CHECK (state IN ('intended', 'landed', 'void')),
    at REAL NOT NULL
);
INSERT INTO "landings" VALUES(1,'shop','11c2408a60403fa725f6bc432bd5061ea466a321','de7ccafcb0d03b1a81bc15f289773c92170a4e05','landed',1.79908368544083809847e+09);
INSERT INTO "landings" VALUES(2,'shop','de7ccafcb0d03b1a81bc15f289773c92170a4e05','c95964fa6a983ae92a3322edf34b432b30f38749','landed',1.79908368595448422437e+09);
CREATE TABLE list_items (
    file TEXT NOT NULL,
    item TEXT NOT NULL,
    task INTEGER NOT NULL UNIQUE REFERENCES tasks,
    imported TEXT NOT NULL,  -- the item's terms when it was last read
    stale INTEGER NOT NULL DEFAULT 1,  -- changes of state that the file does not show yet
    PRIMARY KEY (file, item)
) WITHOUT ROWID;
INSERT INTO "list_items" VALUES('/example/shop/list.toml','#51346f140253.1',8,'{"project": 43185250, "goal": 3277902637, "accept": 1644978507, "agent": 634125391, "model": 634125391, "after": 223132457, "may_change": 223132457, "locks": 223132457, "priority": 4108050209, "pinned": 223132457}',0);
CREATE TABLE notes (
    id INTEGER PRIMARY KEY,
    task INTEGER NOT NULL REFERENCES tasks,
    attempt TEXT NOT NULL REFERENCES attempts,
    text TEXT NOT NULL,
    filed INTEGER NOT NULL DEFAULT 0
);
INSERT INTO "notes" VALUES(1,1,'T1.1','Zoë likes ünïcode',1);
INSERT INTO "notes" VALUES(2,10,'T10.1','Prices are in cents',0);
CREATE TABLE outages (
    step TEXT NOT NULL,
    subject TEXT NOT NULL,
    cause TEXT NOT NULL,
    since REAL NOT NULL,
    PRIMARY KEY (step, subject)
) WITHOUT ROWID;
CREATE TABLE pauses (
    agent TEXT NOT NULL,
    host TEXT NOT NULL,
    project TEXT NOT NULL,
    fault TEXT NOT NULL,
    reason TEXT NOT NULL,
    fix TEXT,  -- set when only the user can mend it
    count INTEGER NOT NULL,
    since REAL NOT NULL,
    until REAL,  -- null: until it is lifted
    PRIMARY KEY (agent, host, project)
) WITHOUT ROWID;
INSERT INTO "pauses" VALUES('','local','','killed','The agent got SIGKILL from outside.',NULL,1,1.79908368897794604304e+09,1.79908368997794604303e+09);
CREATE TABLE pinned_files (
    task INTEGER NOT NULL REFERENCES tasks,
    path TEXT NOT NULL,
    content BLOB NOT NULL, hidden INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (task, path)
);
INSERT INTO "pinned_files" VALUES(2,'pinned.sh',X'74657374202D6620700A',0);
CREATE TABLE projects (
    name TEXT PRIMARY KEY,
    path TEXT NOT NULL UNIQUE,
    branch TEXT NOT NULL,
    behind TEXT,  -- why trunk is not published (or pushed) yet
    behind_fix TEXT
, store TEXT, predates_store INTEGER NOT NULL DEFAULT 0);
INSERT INTO "projects" VALUES('shop','/example/shop','main',NULL,NULL,'shop',0);
CREATE TABLE spend (
    hour INTEGER NOT NULL,
    agent TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 1,
    priced INTEGER NOT NULL,  -- attempts whose cost is known
    cost_usd REAL NOT NULL,
    input_tokens INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    PRIMARY KEY (hour, agent)
) WITHOUT ROWID;
INSERT INTO "spend" VALUES(499745,'doer',12,0,0.0,0,0);
INSERT INTO "spend" VALUES(499745,'limited',1,0,0.0,0,0);
CREATE TABLE spent_fences (
    task INTEGER PRIMARY KEY,
    fence INTEGER NOT NULL
);
CREATE TABLE steps (
    attempt TEXT NOT NULL REFERENCES attempts,
    seq INTEGER NOT NULL,
    at REAL NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (attempt, seq)
) WITHOUT ROWID;
INSERT INTO "steps" VALUES('T1.1',2,1.79908368503789544107e+09,'text','Note recorded.');
INSERT INTO "steps" VALUES('T1.1',4,1.79908368504775142667e+09,'text','Done');
INSERT INTO "steps" VALUES('T10.1',3,1.79908368875231337545e+09,'text','Note recorded.');
INSERT INTO "steps" VALUES('T4.1',2,1.79908368492827177046e+09,'text','Question recorded. End your turn now; you will be resumed with the answer.');
CREATE TABLE strikes (
    task INTEGER NOT NULL REFERENCES tasks,
    kind TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (task, kind)
) WITHOUT ROWID;
INSERT INTO "strikes" VALUES(10,'free fault',1);
CREATE TABLE tasks (
    id INTEGER PRIMARY KEY,
    project TEXT NOT NULL REFERENCES projects ON UPDATE CASCADE,
    goal TEXT NOT NULL,
    accept TEXT NOT NULL,
    accept_version INTEGER NOT NULL DEFAULT 1,
    state TEXT NOT NULL DEFAULT 'open' CHECK (state IN (
        'open', 'working', 'claimed', 'verified', 'done', 'blocked', 'parked', 'cancelled')),
    resume TEXT CHECK (resume IN ('open', 'claimed', 'verified')),
    reason TEXT,
    failure TEXT,
    change TEXT,
    agent TEXT,
    model TEXT,
    priority INTEGER NOT NULL DEFAULT 0,
    may_change TEXT NOT NULL DEFAULT '[]',
    locks TEXT NOT NULL DEFAULT '[]',
    alone TEXT NOT NULL DEFAULT '[]',
    options TEXT NOT NULL DEFAULT '{}',
    waiting INTEGER NOT NULL DEFAULT 0,  -- dependencies that are not released; kept by triggers
    fence INTEGER NOT NULL DEFAULT 0,
    round INTEGER NOT NULL DEFAULT 1,
    charges INTEGER NOT NULL DEFAULT 0,  -- kept by triggers; the cap counts the attempts themselves
    attempt TEXT REFERENCES attempts,
    base TEXT,
    commit_id TEXT,
    checkpoint INTEGER NOT NULL DEFAULT 0,
    marks TEXT NOT NULL DEFAULT '[]',
    record INTEGER REFERENCES verifications,
    landing INTEGER REFERENCES landings,
    landed TEXT,
    landed_at REAL,
    override TEXT,
    retired INTEGER NOT NULL DEFAULT 0,
    opened_at REAL NOT NULL,
    updated_at REAL NOT NULL, hold TEXT CHECK (json_type(hold, '$.kind') IS 'text' OR hold ISNULL), kind TEXT NOT NULL DEFAULT 'change'
    CHECK (kind IN ('change', 'report', 'plan')), proof TEXT CHECK (proof IN ('command', 'new-tests', 'none')), pull_request TEXT,
    CONSTRAINT "a task is verified only by a pass" CHECK (state <> 'verified' OR record NOTNULL),
    CONSTRAINT "a task is done only by a pass or an override"
        CHECK (state <> 'done' OR record NOTNULL OR override NOTNULL),
    CONSTRAINT "only work that passed can land"
        CHECK (landed ISNULL OR (state = 'done' AND record NOTNULL AND override ISNULL))
);
INSERT INTO "tasks" VALUES(1,'shop','do: radar note ''Zoë likes ünïcode''; touch a; echo Done','test -f a',1,'done',NULL,NULL,NULL,NULL,NULL,NULL,0,'[]','[]','[]','{}',0,1,1,0,'T1.1','11c2408a60403fa725f6bc432bd5061ea466a321','a69b323824dc259774384e4496e91284c54b404b',0,'[]',7,NULL,'de7ccafcb0d03b1a81bc15f289773c92170a4e05',1.79908368545122814181e+09,NULL,0,1.7990836818909487724e+09,1.79908368545122814181e+09,NULL,'change',NULL,NULL);
INSERT INTO "tasks" VALUES(2,'shop','do: touch p','sh pinned.sh',1,'done',NULL,NULL,NULL,NULL,NULL,NULL,0,'[]','["db"]','[]','{}',0,1,1,0,'T2.1','de7ccafcb0d03b1a81bc15f289773c92170a4e05','390f75d0d7513ef03014f6351e24d1356bbe2fde',0,'[]',12,NULL,'c95964fa6a983ae92a3322edf34b432b30f38749',1.79908368596255111701e+09,NULL,0,1.79908368214613151553e+09,1.79908368596255111701e+09,NULL,'change',NULL,NULL);
INSERT INTO "tasks" VALUES(3,'shop','do: echo $RADAR_ATTEMPT >c','test -f never',1,'blocked','open',NULL,'`test -f never` exits with 1.

$ test -f never
',NULL,'doer',NULL,0,'[]','[]','[]','{}',0,6,1,6,'T3.6','c95964fa6a983ae92a3322edf34b432b30f38749','2c9eac87e7a6ade66afeadb05f068530bdc5a35f',0,'[]',NULL,NULL,NULL,NULL,NULL,0,1.79908368239713430409e+09,1.79908368641769480711e+09,'{"kind": "attempts_used", "last_failure": "`test -f never` exits with 1."}','change',NULL,NULL);
INSERT INTO "tasks" VALUES(4,'shop','do: radar ask ''Which rate?''','test -f d',1,'blocked','open',NULL,NULL,NULL,NULL,NULL,2,'[]','[]','[]','{}',0,1,1,0,NULL,NULL,NULL,0,'[]',NULL,NULL,NULL,NULL,NULL,0,1.79908368263040924078e+09,1.79908368503345227236e+09,'{"kind": "question", "agent": "doer", "text": "Which rate?"}','change',NULL,NULL);
INSERT INTO "tasks" VALUES(5,'shop','do: touch e','test -s e',2,'open',NULL,NULL,NULL,'the task was edited (accept)',NULL,NULL,0,'["tests/*"]','[]','[]','{}',1,0,1,0,NULL,NULL,NULL,0,'[]',NULL,NULL,NULL,NULL,NULL,0,1.79908368286561942098e+09,1.79908368667180776595e+09,NULL,'change',NULL,NULL);
INSERT INTO "tasks" VALUES(6,'shop','do: touch f','test -f f',1,'cancelled',NULL,'Not wanted',NULL,NULL,NULL,NULL,0,'[]','[]','[]','{}',0,0,1,0,NULL,NULL,NULL,0,'[]',NULL,NULL,NULL,NULL,NULL,0,1.79908368312685656544e+09,1.79908368386037230491e+09,NULL,'change',NULL,NULL);
INSERT INTO "tasks" VALUES(7,'shop','do: touch g','test -f g',1,'done',NULL,'Done elsewhere',NULL,NULL,NULL,NULL,0,'[]','[]','[]','{}',0,0,1,0,NULL,NULL,NULL,0,'[]',NULL,NULL,NULL,NULL,'Done elsewhere',0,1.79908368338781166073e+09,1.7990836840957815647e+09,NULL,'change',NULL,NULL);
INSERT INTO "tasks" VALUES(8,'shop','do: touch l','test -f l',1,'done',NULL,NULL,NULL,NULL,NULL,NULL,0,'[]','[]','[]','{"ignored": ["list.toml"]}',0,1,1,0,'T8.1','11c2408a60403fa725f6bc432bd5061ea466a321','0877e817e93c30b9a578a383ff5a86bb39a6fd09',0,'[]',6,NULL,'9438a81f83cf2e1b7b9cd64642a0acbb3bef2859',1.79908368545122814181e+09,NULL,0,1.7990836836372013092e+09,1.79908368545122814181e+09,NULL,'change',NULL,NULL);
INSERT INTO "tasks" VALUES(9,'shop','do: touch h','test -f h',1,'verified',NULL,NULL,NULL,NULL,NULL,NULL,0,'[]','[]','[]','{}',0,1,1,0,'T9.1','c95964fa6a983ae92a3322edf34b432b30f38749','04d494da1981fb75e68b223923157374f4d055e3',0,'[]',21,NULL,NULL,NULL,NULL,0,1.79908368688259077071e+09,1.79908368741857123372e+09,'{"kind": "review"}','change',NULL,NULL);
INSERT INTO "tasks" VALUES(10,'shop','Be killed','test -f i',1,'parked','open',NULL,NULL,NULL,'limited',NULL,0,'[]','[]','[]','{}',0,1,1,0,NULL,NULL,NULL,0,'[]',NULL,NULL,NULL,NULL,NULL,0,1.79908368766224956514e+09,1.79908368917001724248e+09,'{"kind": "stopped", "had_started": false}','change',NULL,NULL);
INSERT INTO "tasks" VALUES(11,'shop','do: sleep 600','test -f j',1,'working',NULL,NULL,NULL,NULL,NULL,NULL,0,'[]','[]','[]','{}',0,1,1,0,NULL,NULL,NULL,0,'[]',NULL,NULL,NULL,NULL,NULL,0,1.7990836878671283722e+09,1.79908368818842411039e+09,NULL,'change',NULL,NULL);
CREATE TABLE totals (
    project TEXT NOT NULL,
    state TEXT NOT NULL,
    landed INTEGER NOT NULL,
    tasks INTEGER NOT NULL,
    PRIMARY KEY (project, state, landed)
) WITHOUT ROWID;
INSERT INTO "totals" VALUES('shop','blocked',0,2);
INSERT INTO "totals" VALUES('shop','cancelled',0,1);
INSERT INTO "totals" VALUES('shop','claimed',0,0);
INSERT INTO "totals" VALUES('shop','done',0,1);
INSERT INTO "totals" VALUES('shop','done',1,3);
INSERT INTO "totals" VALUES('shop','open',0,1);
INSERT INTO "totals" VALUES('shop','parked',0,1);
INSERT INTO "totals" VALUES('shop','verified',0,1);
INSERT INTO "totals" VALUES('shop','working',0,1);
CREATE TABLE verifications (
    id INTEGER PRIMARY KEY,
    project TEXT NOT NULL REFERENCES projects ON UPDATE CASCADE,
    task INTEGER REFERENCES tasks,
    attempt TEXT REFERENCES attempts,
    purpose TEXT NOT NULL,
    accept_version INTEGER,
    result TEXT NOT NULL CHECK (result IN ('pass', 'fail', 'error')),
    command TEXT NOT NULL,
    commit_id TEXT NOT NULL,
    tree TEXT NOT NULL,
    exit_code INTEGER,
    duration REAL NOT NULL,
    output TEXT NOT NULL,
    flaky INTEGER NOT NULL,
    at REAL NOT NULL,
    CONSTRAINT "a pass exits with 0" CHECK (result <> 'pass' OR exit_code IS 0)
);
INSERT INTO "verifications" VALUES(1,'shop',1,NULL,'baseline',1,'fail','test -f a','11c2408a60403fa725f6bc432bd5061ea466a321','619cc188b92dc9dd2bec95a8d8f93225be5ea19a',1,1.10675000087212538346e-04,'',0,1.7990836849718034267e+09);
INSERT INTO "verifications" VALUES(2,'shop',8,NULL,'baseline',1,'fail','test -f l','11c2408a60403fa725f6bc432bd5061ea466a321','619cc188b92dc9dd2bec95a8d8f93225be5ea19a',1,2.56446090002100390847e-02,'',0,1.79908368497413945199e+09);
INSERT INTO "verifications" VALUES(3,'shop',3,NULL,'baseline',1,'fail','test -f never','11c2408a60403fa725f6bc432bd5061ea466a321','619cc188b92dc9dd2bec95a8d8f93225be5ea19a',1,3.58724999978221603669e-03,'',0,1.79908368499961709976e+09);
INSERT INTO "verifications" VALUES(4,'shop',4,NULL,'baseline',1,'fail','test -f d','11c2408a60403fa725f6bc432bd5061ea466a321','619cc188b92dc9dd2bec95a8d8f93225be5ea19a',1,0.0420840980000321,'',0,1.79908368500984120362e+09);
INSERT INTO "verifications" VALUES(5,'shop',3,'T3.1','candidate',1,'fail','test -f never','59584fffaf4f288e3ca2e1a7f219b9e55d2f1678','102d54c74b1550119b7763f8a133690d74d6178c',1,1.41004410002096847165e-02,'',0,1.79908368515288209915e+09);
INSERT INTO "verifications" VALUES(6,'shop',8,'T8.1','candidate',1,'pass','test -f l','0877e817e93c30b9a578a383ff5a86bb39a6fd09','d7cff867369b470b482ea9a6d143778951cf3907',0,2.05134060001910256687e-02,'',0,1.79908368526586627958e+09);
INSERT INTO "verifications" VALUES(7,'shop',1,'T1.1','candidate',1,'pass','test -f a','a69b323824dc259774384e4496e91284c54b404b','a15ced6b4ebfdf075197670775fcbfe54ce82efa',0,1.47969689996898523531e-02,'',0,1.79908368527229714397e+09);
INSERT INTO "verifications" VALUES(8,'shop',8,'T8.1','post-merge',1,'pass','test -f l','de7ccafcb0d03b1a81bc15f289773c92170a4e05','45a37916e387559bbef5e189ad3d30872702e5f4',0,2.56476230001680960413e-02,'',0,1.79908368544083809847e+09);
INSERT INTO "verifications" VALUES(9,'shop',1,'T1.1','post-merge',1,'pass','test -f a','de7ccafcb0d03b1a81bc15f289773c92170a4e05','45a37916e387559bbef5e189ad3d30872702e5f4',0,2.04745270002604229375e-02,'',0,1.79908368544083809847e+09);
INSERT INTO "verifications" VALUES(10,'shop',3,'T3.2','candidate',1,'fail','test -f never','0cd800108dc8608de75ca5f8aa7b87aba3048b30','cad87c6953e4804d05a5943ec4e64e29a9616ee9',1,1.13253019999319803901e-02,'',0,1.79908368551878762239e+09);
INSERT INTO "verifications" VALUES(11,'shop',2,NULL,'baseline',1,'fail','sh pinned.sh','201ddc2a7e053afd558748f75750c617dbba6f1a','dee4133c5c5ee1aa4d7f9635ae5d31fb3b85389e',1,1.843242199993255781e-02,'',0,1.79908368561129546167e+09);
INSERT INTO "verifications" VALUES(12,'shop',2,'T2.1','candidate',1,'pass','sh pinned.sh','390f75d0d7513ef03014f6351e24d1356bbe2fde','6030c20aa52d6a0992e88b02a3d8f88330d43cff',0,1.45270069997422979213e-02,'',0,1.79908368583247971531e+09);
INSERT INTO "verifications" VALUES(13,'shop',3,'T3.3','candidate',1,'fail','test -f never','6f916a10aba8789503f4df8cd6f48b5cca83f881','eb67792d36f678c027752c312f2d0ab468b3da56',1,9.23513399993680650368e-03,'',0,1.79908368583432531351e+09);
INSERT INTO "verifications" VALUES(14,'shop',2,'T2.1','post-merge',1,'pass','sh pinned.sh','c95964fa6a983ae92a3322edf34b432b30f38749','6030c20aa52d6a0992e88b02a3d8f88330d43cff',0,1.45270069997422979213e-02,'[run on 390f75d0d751, which has the same tree]
',0,1.79908368595448422437e+09);
INSERT INTO "verifications" VALUES(15,'shop',NULL,NULL,'recheck',NULL,'pass','test -f l','c95964fa6a983ae92a3322edf34b432b30f38749','6030c20aa52d6a0992e88b02a3d8f88330d43cff',0,1.93332559997543285135e-02,'',0,1.79908368595448422437e+09);
INSERT INTO "verifications" VALUES(16,'shop',NULL,NULL,'recheck',NULL,'pass','test -f a','c95964fa6a983ae92a3322edf34b432b30f38749','6030c20aa52d6a0992e88b02a3d8f88330d43cff',0,1.03061109998634492512e-02,'',0,1.79908368595448422437e+09);
INSERT INTO "verifications" VALUES(17,'shop',3,'T3.4','candidate',1,'fail','test -f never','0c79e42c4839976c671d080a3d9eee4c23b3b701','4fad430716b5e338fae7d0311556336ca1fef9d9',1,8.34718899977815453894e-03,'',0,1.79908368605098819732e+09);
INSERT INTO "verifications" VALUES(18,'shop',3,'T3.5','candidate',1,'fail','test -f never','25454c897656d193e4acbc373e0233eb73c95942','89270de27cb24f61f888b41ced17cb6e88f4e5d5',1,9.23833900014869868755e-03,'',0,1.79908368625824975966e+09);
INSERT INTO "verifications" VALUES(19,'shop',3,'T3.6','candidate',1,'fail','test -f never','2c9eac87e7a6ade66afeadb05f068530bdc5a35f','ca9e41eb216e88c1a66c8675b8f373350c56d34f',1,8.225258000038593309e-03,'',0,1.79908368641769480711e+09);
INSERT INTO "verifications" VALUES(20,'shop',9,NULL,'baseline',1,'fail','test -f h','c95964fa6a983ae92a3322edf34b432b30f38749','6030c20aa52d6a0992e88b02a3d8f88330d43cff',1,9.18130399986694101244e-03,'',0,1.79908368729900288579e+09);
INSERT INTO "verifications" VALUES(21,'shop',9,'T9.1','candidate',1,'pass','test -f h','04d494da1981fb75e68b223923157374f4d055e3','504f3f7c638ef73110b241619e8b51de2ca0d911',0,5.75278999986039707437e-03,'',0,1.79908368741857123372e+09);
CREATE INDEX tasks_ready ON tasks (priority DESC, id) WHERE state = 'open' AND waiting = 0;
CREATE INDEX tasks_unfinished ON tasks (state, project) WHERE landed ISNULL AND override ISNULL;
CREATE INDEX tasks_landed ON tasks (project, landed_at) WHERE landed NOTNULL;
CREATE INDEX tasks_updated ON tasks (updated_at);
CREATE INDEX dependents ON dependencies (needs);
CREATE UNIQUE INDEX one_live_attempt_per_task ON attempts (task) WHERE state = 'live';
CREATE INDEX attempts_unsettled ON attempts (host) WHERE state <> 'ended';
CREATE INDEX attempts_unacknowledged ON attempts (host) WHERE unacknowledged;
CREATE INDEX attempts_paid ON attempts (agent) WHERE allowance NOTNULL;
CREATE INDEX attempts_launched ON attempts (launched_at);
CREATE INDEX claims_by_task ON claims (task);
CREATE INDEX notes_unfiled ON notes (task) WHERE NOT filed;
CREATE INDEX verifications_by_task ON verifications (task);
CREATE UNIQUE INDEX one_intent_per_project ON landings (project) WHERE state = 'intended';
CREATE INDEX changes_by_task ON changes (task);
CREATE INDEX list_items_stale ON list_items (file) WHERE stale;
CREATE INDEX events_by_task ON events (task) WHERE task NOTNULL;
CREATE INDEX events_by_kind ON events (kind, at);
CREATE TRIGGER task_opens_unproven BEFORE INSERT ON tasks
WHEN NEW.record NOTNULL OR NEW.override NOTNULL OR EXISTS (SELECT 1 FROM tasks WHERE id = NEW.id)
BEGIN SELECT RAISE(ABORT, 'a task opens once, with no pass and no override'); END;
CREATE TRIGGER record_is_current BEFORE UPDATE OF record, commit_id, accept_version ON tasks
WHEN NEW.record NOTNULL AND NOT EXISTS (
    SELECT 1 FROM verifications
    WHERE id = NEW.record AND task = NEW.id AND result = 'pass' AND purpose = 'candidate'
      AND commit_id = NEW.commit_id AND accept_version = NEW.accept_version
      AND command = NEW.accept)
BEGIN SELECT RAISE(ABORT, 'the record is not a pass of this commit and acceptance version'); END;
CREATE TRIGGER acceptance_is_versioned BEFORE UPDATE OF accept, may_change, accept_version ON tasks
WHEN NEW.accept_version < OLD.accept_version OR (NEW.accept_version = OLD.accept_version
    AND (NEW.accept <> OLD.accept OR NEW.may_change <> OLD.may_change))
BEGIN SELECT RAISE(ABORT, 'a changed acceptance needs a higher version'); END;
CREATE TRIGGER override_is_recorded BEFORE UPDATE OF override ON tasks
WHEN NEW.override NOTNULL AND NOT EXISTS (
    SELECT 1 FROM changes WHERE task = NEW.id AND kind = 'override' AND reason = NEW.override)
BEGIN SELECT RAISE(ABORT, 'an override needs a recorded reason'); END;
CREATE TRIGGER task_lands_once BEFORE UPDATE OF landed ON tasks
WHEN OLD.landed NOTNULL AND NEW.landed IS NOT OLD.landed
BEGIN SELECT RAISE(ABORT, 'a task lands once'); END;
CREATE TRIGGER fence_only_rises BEFORE UPDATE OF fence ON tasks WHEN NEW.fence < OLD.fence
BEGIN SELECT RAISE(ABORT, 'a fence only rises'); END;
CREATE TRIGGER attempt_is_allowed BEFORE INSERT ON attempts BEGIN
    SELECT RAISE(ABORT, 'the task has used its six attempts')
    WHERE 6 <= (SELECT count(*) FROM attempts JOIN tasks ON tasks.id = attempts.task
                WHERE tasks.id = NEW.task AND attempts.round = tasks.round AND charged);
    SELECT RAISE(ABORT, 'an attempt starts once, live and uncharged, on the current fence and round')
    WHERE NEW.state <> 'live' OR NEW.charged
       OR NOT EXISTS (SELECT 1 FROM tasks WHERE id = NEW.task AND fence = NEW.fence AND round = NEW.round)
       OR EXISTS (SELECT 1 FROM attempts WHERE id = NEW.id)
       OR EXISTS (SELECT 1 FROM attempts WHERE task = NEW.task AND fence = NEW.fence);
END;
CREATE TRIGGER attempt_is_history BEFORE UPDATE OF id, task, fence, round, charged, state ON attempts
WHEN (NEW.id, NEW.task, NEW.fence, NEW.round) <> (OLD.id, OLD.task, OLD.fence, OLD.round)
  OR NEW.charged < OLD.charged OR (OLD.state <> 'live' AND NEW.state = 'live')
BEGIN SELECT RAISE(ABORT, 'an attempt cannot be moved, refunded or revived'); END;
CREATE TRIGGER attempt_is_charged AFTER UPDATE OF charged ON attempts WHEN NEW.charged > OLD.charged
BEGIN UPDATE tasks SET charges = charges + 1 WHERE id = NEW.task AND round = NEW.round; END;
CREATE TRIGGER round_is_granted BEFORE UPDATE OF round ON tasks
WHEN NEW.round <> OLD.round AND (NEW.round <> OLD.round + 1 OR NOT EXISTS (
    SELECT 1 FROM changes
    WHERE task = NEW.id AND kind = 'reopen' AND new = CAST(NEW.round AS TEXT) AND reason <> ''))
BEGIN SELECT RAISE(ABORT, 'another round needs a recorded reopening'); END;
CREATE TRIGGER tasks_stay BEFORE DELETE ON tasks
BEGIN SELECT RAISE(ABORT, 'tasks are never deleted'); END;
CREATE TRIGGER attempts_stay BEFORE DELETE ON attempts
BEGIN SELECT RAISE(ABORT, 'attempts are never deleted'); END;
CREATE TRIGGER verifications_stay BEFORE DELETE ON verifications
BEGIN SELECT RAISE(ABORT, 'records are never deleted'); END;
CREATE TRIGGER verifications_stand BEFORE UPDATE OF task, purpose, accept_version, result, command,
    commit_id, tree, exit_code, output ON verifications
BEGIN SELECT RAISE(ABORT, 'records are never changed'); END;
CREATE TRIGGER changes_stay BEFORE DELETE ON changes
BEGIN SELECT RAISE(ABORT, 'changes are append-only'); END;
CREATE TRIGGER changes_stand BEFORE UPDATE ON changes
BEGIN SELECT RAISE(ABORT, 'changes are append-only'); END;
CREATE TRIGGER events_stay BEFORE DELETE ON events
BEGIN SELECT RAISE(ABORT, 'events are append-only'); END;
CREATE TRIGGER events_stand BEFORE UPDATE ON events
BEGIN SELECT RAISE(ABORT, 'events are append-only'); END;
CREATE TRIGGER dependency_added AFTER INSERT ON dependencies BEGIN
    UPDATE tasks SET waiting = waiting + (
        SELECT landed ISNULL AND override ISNULL FROM tasks WHERE id = NEW.needs)
    WHERE id = NEW.task;
END;
CREATE TRIGGER dependency_removed AFTER DELETE ON dependencies BEGIN
    UPDATE tasks SET waiting = waiting - (
        SELECT landed ISNULL AND override ISNULL FROM tasks WHERE id = OLD.needs)
    WHERE id = OLD.task;
END;
CREATE TRIGGER dependents_follow AFTER UPDATE OF landed, override ON tasks
WHEN (NEW.landed ISNULL AND NEW.override ISNULL) <> (OLD.landed ISNULL AND OLD.override ISNULL) BEGIN
    UPDATE tasks SET waiting = waiting + iif(NEW.landed ISNULL AND NEW.override ISNULL, 1, -1)
    WHERE id IN (SELECT task FROM dependencies WHERE needs = NEW.id);
END;
CREATE TRIGGER task_counted AFTER INSERT ON tasks BEGIN
    INSERT INTO totals VALUES (NEW.project, NEW.state, 0, 1)
    ON CONFLICT DO UPDATE SET tasks = tasks + 1;
END;
CREATE TRIGGER task_recounted AFTER UPDATE OF project, state, landed ON tasks BEGIN
    UPDATE totals SET tasks = tasks - 1
    WHERE (project, state, landed) = (OLD.project, OLD.state, OLD.landed NOTNULL);
    INSERT INTO totals VALUES (NEW.project, NEW.state, NEW.landed NOTNULL, 1)
    ON CONFLICT DO UPDATE SET tasks = tasks + 1;
END;
CREATE TRIGGER list_item_goes_stale AFTER UPDATE OF state, landed, charges ON tasks BEGIN
    UPDATE list_items SET stale = stale + 1 WHERE task = NEW.id;
END;
CREATE TRIGGER spend_counted AFTER INSERT ON attempts BEGIN
    INSERT INTO spend VALUES (
        CAST(NEW.launched_at / 3600 AS INTEGER), NEW.agent, 1, NEW.cost_usd NOTNULL,
        ifnull(NEW.cost_usd, 0), ifnull(NEW.input_tokens, 0), ifnull(NEW.output_tokens, 0))
    ON CONFLICT DO UPDATE SET attempts = attempts + 1, priced = priced + excluded.priced,
        cost_usd = cost_usd + excluded.cost_usd,
        input_tokens = input_tokens + excluded.input_tokens,
        output_tokens = output_tokens + excluded.output_tokens;
END;
CREATE TRIGGER spend_recounted AFTER UPDATE OF cost_usd, input_tokens, output_tokens ON attempts
WHEN (NEW.cost_usd, NEW.input_tokens, NEW.output_tokens)
    IS NOT (OLD.cost_usd, OLD.input_tokens, OLD.output_tokens) BEGIN
    UPDATE spend SET priced = priced + (NEW.cost_usd NOTNULL) - (OLD.cost_usd NOTNULL),
        cost_usd = cost_usd + ifnull(NEW.cost_usd, 0) - ifnull(OLD.cost_usd, 0),
        input_tokens = input_tokens + ifnull(NEW.input_tokens, 0) - ifnull(OLD.input_tokens, 0),
        output_tokens = output_tokens + ifnull(NEW.output_tokens, 0) - ifnull(OLD.output_tokens, 0)
    WHERE (hour, agent) = (CAST(NEW.launched_at / 3600 AS INTEGER), NEW.agent);
END;
CREATE UNIQUE INDEX one_project_per_store ON projects (store);
CREATE TRIGGER spent_fences_are_skipped AFTER INSERT ON tasks BEGIN
    UPDATE tasks SET fence = spent_fences.fence FROM spent_fences
    WHERE tasks.id = NEW.id AND spent_fences.task = NEW.id;
END;
CREATE INDEX tasks_stuck ON tasks (hold) WHERE state = 'open' AND hold NOTNULL;
COMMIT;
PRAGMA user_version = 2;
PRAGMA application_id = 1380009042;
