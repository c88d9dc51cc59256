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
    ended_at REAL,
    UNIQUE (task, fence),
    CONSTRAINT "a retry records what changed" CHECK (number = 1 OR change NOTNULL),
    CONSTRAINT "a fault costs no attempt" CHECK (NOT charged OR fault ISNULL)
);
INSERT INTO "attempts" VALUES('T4.1',4,1,'47ca8ebf65c3e9d1',1,1,'doer',NULL,'local','533768876efd1ba940cd2a5c80bbdf0ad52c7c8f','533768876efd1ba940cd2a5c80bbdf0ad52c7c8f','[]',NULL,NULL,NULL,'ended',0,0,NULL,3,'dead','its keeper','question',NULL,'The agent asked a question.',NULL,0,NULL,0,0,NULL,NULL,NULL,NULL,1.79908238035247230526e+09,1.7990823806434988975e+09,1.79908238077227544777e+09,1.79908238083976936344e+09);
INSERT INTO "attempts" VALUES('T1.1',1,1,'1fd2570fbb008575',1,1,'doer',NULL,'local','533768876efd1ba940cd2a5c80bbdf0ad52c7c8f','533768876efd1ba940cd2a5c80bbdf0ad52c7c8f','[]',NULL,NULL,NULL,'ended',0,0,NULL,5,'dead','its keeper','passed',NULL,'',NULL,0,'66b89f8271f0d8c90ebbc233ea2a3a9624890a9f',0,0,NULL,NULL,NULL,NULL,1.79908238035247230526e+09,1.79908238063844370837e+09,1.79908238076114511492e+09,1.79908238082544875147e+09);
INSERT INTO "attempts" VALUES('T3.1',3,1,'72fcca443c28b34a',1,1,'doer',NULL,'local','533768876efd1ba940cd2a5c80bbdf0ad52c7c8f','533768876efd1ba940cd2a5c80bbdf0ad52c7c8f','[]',NULL,NULL,NULL,'ended',0,0,NULL,2,'dead','its keeper','red',NULL,'','`test -f never` exits with 1.

$ test -f never
',1,'5d63b80530fc904b97a6a0f6719055832c93e577',0,0,NULL,NULL,NULL,NULL,1.79908238035247230526e+09,1.79908238062497496606e+09,1.79908238062497496606e+09,1.79908238074450397498e+09);
INSERT INTO "attempts" VALUES('T8.1',8,1,'b97b230d5145f526',1,1,'doer',NULL,'local','533768876efd1ba940cd2a5c80bbdf0ad52c7c8f','533768876efd1ba940cd2a5c80bbdf0ad52c7c8f','[]',NULL,NULL,NULL,'ended',0,0,NULL,2,'dead','its keeper','passed',NULL,'',NULL,0,'2f7f96bef37d021a0f507b5029b5c90de4799276',0,0,NULL,NULL,NULL,NULL,1.79908238035247230526e+09,1.79908238059231925009e+09,1.79908238059231925009e+09,1.79908238071211981773e+09);
INSERT INTO "attempts" VALUES('T3.2',3,2,'7947c1e3c594f0c4',1,2,'doer',NULL,'local','533768876efd1ba940cd2a5c80bbdf0ad52c7c8f','5d63b80530fc904b97a6a0f6719055832c93e577','[]',NULL,NULL,'the failure is attached','ended',0,0,NULL,2,'dead','its keeper','red',NULL,'','`test -f never` exits with 1.

$ test -f never
',1,'91676400ff5c2179654804f2d41a8bd41918f368',0,0,NULL,NULL,NULL,NULL,1.79908238095565366741e+09,1.79908238112533140186e+09,1.79908238112533140186e+09,1.79908238124404597276e+09);
INSERT INTO "attempts" VALUES('T2.1',2,1,'2f3401f04a2cbf38',1,1,'doer',NULL,'local','c6f6b26f8a6ca8742a6bd7a499ef48f7a6c05db2','2e73a297f6680e9ac126eae6c4db7f7677dc5e0b','[]',NULL,NULL,NULL,'ended',0,0,NULL,2,'dead','its keeper','passed',NULL,'',NULL,0,'36774c472f6b6506d06958c362db78dc670a4df2',0,0,NULL,NULL,NULL,NULL,1.79908238135017275807e+09,1.79908238155907917021e+09,1.79908238155907917021e+09,1.79908238166265511516e+09);
INSERT INTO "attempts" VALUES('T3.3',3,3,'04065969b96cdce0',1,3,'doer',NULL,'local','c6f6b26f8a6ca8742a6bd7a499ef48f7a6c05db2','50cd784b49fb59c6b125bf9b9c11ae9cd3eb5829','[]',NULL,NULL,'the failure is attached; it starts from a newer base, c6f6b26f8a6c','ended',0,0,NULL,2,'dead','its keeper','red',NULL,'','`test -f never` exits with 1.

$ test -f never
',1,'caaef0021101ad2bff36a4fe7c1538de84aa085f',0,0,NULL,NULL,NULL,NULL,1.79908238140528440479e+09,1.79908238159177088742e+09,1.79908238159177088742e+09,1.79908238170404767989e+09);
INSERT INTO "attempts" VALUES('T3.4',3,4,'08af2c5a44bb899f',1,4,'doer',NULL,'local','c6f6b26f8a6ca8742a6bd7a499ef48f7a6c05db2','caaef0021101ad2bff36a4fe7c1538de84aa085f','[]',NULL,NULL,'doer starts a fresh conversation, as there is no other agent; the failure is attached','ended',0,0,NULL,2,'dead','its keeper','red',NULL,'','`test -f never` exits with 1.

$ test -f never
',1,'be9bdacb5957714e9d5bdb3c99f97551f62ead4f',0,0,NULL,NULL,NULL,NULL,1.79908238190418028829e+09,1.799082382083414793e+09,1.799082382083414793e+09,1.79908238223026609422e+09);
INSERT INTO "attempts" VALUES('T3.5',3,5,'7fc48e90d9bdab92',1,5,'doer',NULL,'local','125695034ab63bc48de83df32249289e541b01f6','483dc2bbe4d1f03ec2188b3a9f138eedc121eea0','[]',NULL,NULL,'the failure is attached; it starts from a newer base, 125695034ab6','ended',0,0,NULL,2,'dead','its keeper','red',NULL,'','`test -f never` exits with 1.

$ test -f never
',1,'8bccbd600a5f84f69a82308f01cb040e718eeba2',0,0,NULL,NULL,NULL,NULL,1.79908238237317681315e+09,1.79908238254379057889e+09,1.79908238254379057889e+09,1.79908238264588475228e+09);
INSERT INTO "attempts" VALUES('T3.6',3,6,'016800b44d58ad61',1,6,'doer',NULL,'local','125695034ab63bc48de83df32249289e541b01f6','8bccbd600a5f84f69a82308f01cb040e718eeba2','[]',NULL,NULL,'the failure is attached','ended',0,0,NULL,2,'dead','its keeper','red',NULL,'','`test -f never` exits with 1.

$ test -f never
',1,'1215cd94fc9a9a52863c46f5c449e2b29cecc1f5',0,0,NULL,NULL,NULL,NULL,1.79908238274297118189e+09,1.79908238290122723577e+09,1.79908238290122723577e+09,1.79908238302160644528e+09);
INSERT INTO "attempts" VALUES('T9.1',9,1,'22889ebf6b9c1033',1,1,'doer',NULL,'local','125695034ab63bc48de83df32249289e541b01f6','125695034ab63bc48de83df32249289e541b01f6','[]',NULL,NULL,NULL,'ended',0,0,NULL,2,'dead','its keeper','passed',NULL,'',NULL,0,'d95cffa1b6c229492a303ab707f03729ae55458e',0,0,NULL,NULL,NULL,NULL,1.79908238458717417715e+09,1.79908238472152829171e+09,1.79908238472152829171e+09,1.79908238481268215177e+09);
INSERT INTO "attempts" VALUES('T11.1',11,1,'ff3bce037f73274b',1,1,'doer',NULL,'local','125695034ab63bc48de83df32249289e541b01f6','125695034ab63bc48de83df32249289e541b01f6','[]',NULL,NULL,NULL,'live',0,0,NULL,1,'unknown','no event yet',NULL,NULL,NULL,NULL,0,NULL,0,0,NULL,NULL,NULL,NULL,1.79908238643549561503e+09,1.79908238658638501171e+09,1.79908238658638501171e+09,NULL);
INSERT INTO "attempts" VALUES('T10.1',10,1,'8d3cece74053b0f8',1,1,'limited',NULL,'local','125695034ab63bc48de83df32249289e541b01f6','125695034ab63bc48de83df32249289e541b01f6','[]',NULL,NULL,NULL,'ended',0,0,NULL,4,'dead','its keeper','fault','killed','The agent got SIGKILL from outside.',NULL,0,NULL,0,0,NULL,NULL,NULL,NULL,1.79908238721146607405e+09,1.79908238734082889559e+09,1.79908238743643188479e+09,1.799082387529951334e+09);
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
INSERT INTO "changes" VALUES(1,6,'cancel','open',NULL,'Not wanted','root',1.79908237903237104419e+09);
INSERT INTO "changes" VALUES(2,7,'override','open',NULL,'Done elsewhere','root',1.79908237940757322311e+09);
INSERT INTO "changes" VALUES(3,3,'retry',NULL,'the failure is attached',NULL,'radar',1.79908238095565366741e+09);
INSERT INTO "changes" VALUES(4,3,'retry',NULL,'the failure is attached; it starts from a newer base, c6f6b26f8a6c',NULL,'radar',1.79908238140528440479e+09);
INSERT INTO "changes" VALUES(5,3,'retry',NULL,'doer starts a fresh conversation, as there is no other agent; the failure is attached',NULL,'radar',1.79908238190418028829e+09);
INSERT INTO "changes" VALUES(6,3,'retry',NULL,'the failure is attached; it starts from a newer base, 125695034ab6',NULL,'radar',1.79908238237317681315e+09);
INSERT INTO "changes" VALUES(7,3,'retry',NULL,'the failure is attached',NULL,'radar',1.79908238274297118189e+09);
INSERT INTO "changes" VALUES(8,5,'accept','test -f e','test -s e',NULL,'root',1.79908238349062061306e+09);
CREATE TABLE claims (
    id INTEGER PRIMARY KEY,
    task INTEGER NOT NULL REFERENCES tasks,
    attempt TEXT REFERENCES attempts,
    text TEXT NOT NULL,
    at REAL NOT NULL
);
INSERT INTO "claims" VALUES(1,1,'T1.1','Note recorded.
Done',1.79908238087989449504e+09);
INSERT INTO "claims" VALUES(2,10,'T10.1','Note recorded.',1.79908238788414597507e+09);
CREATE TABLE dependencies (
    task INTEGER NOT NULL REFERENCES tasks,
    needs INTEGER NOT NULL REFERENCES tasks CHECK (needs <> task),
    PRIMARY KEY (task, needs)
) WITHOUT ROWID;
INSERT INTO "dependencies" VALUES(2,1);
INSERT INTO "dependencies" VALUES(5,3);
CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    at REAL NOT NULL,
    kind TEXT NOT NULL,
    task INTEGER,
    attempt TEXT,
    text TEXT NOT NULL,
    data TEXT
);
INSERT INTO "events" VALUES(1,1.7990823754403173924e+09,'opened',1,NULL,'opened',NULL);
INSERT INTO "events" VALUES(2,1.79908237592912793162e+09,'opened',2,NULL,'opened',NULL);
INSERT INTO "events" VALUES(3,1.7990823763703463077e+09,'opened',3,NULL,'opened',NULL);
INSERT INTO "events" VALUES(4,1.79908237683245062835e+09,'opened',4,NULL,'opened',NULL);
INSERT INTO "events" VALUES(5,1.79908237726571440693e+09,'opened',5,NULL,'opened',NULL);
INSERT INTO "events" VALUES(6,1.79908237773007249828e+09,'opened',6,NULL,'opened',NULL);
INSERT INTO "events" VALUES(7,1.7990823781832892895e+09,'opened',7,NULL,'opened',NULL);
INSERT INTO "events" VALUES(8,1799082378.6063,'opened',8,NULL,'opened',NULL);
INSERT INTO "events" VALUES(9,1.79908237903237104419e+09,'cancelled',6,NULL,'cancelled by root',NULL);
INSERT INTO "events" VALUES(10,1.79908237940757322311e+09,'overridden',7,NULL,'closed without a pass by root: Done elsewhere',NULL);
INSERT INTO "events" VALUES(11,1.79908237991977596284e+09,'run_started',NULL,NULL,'a run started',NULL);
INSERT INTO "events" VALUES(12,1.79908238035247230526e+09,'dispatched',4,'T4.1','attempt 1 of 6 goes to doer on local',NULL);
INSERT INTO "events" VALUES(13,1.79908238035247230526e+09,'dispatched',1,'T1.1','attempt 1 of 6 goes to doer on local',NULL);
INSERT INTO "events" VALUES(14,1.79908238035247230526e+09,'dispatched',3,'T3.1','attempt 1 of 6 goes to doer on local',NULL);
INSERT INTO "events" VALUES(15,1.79908238035247230526e+09,'dispatched',8,'T8.1','attempt 1 of 6 goes to doer on local',NULL);
INSERT INTO "events" VALUES(16,1.79908238077733016006e+09,'started',8,'T8.1','doer is at work on local',NULL);
INSERT INTO "events" VALUES(17,1.79908238077733016006e+09,'started',3,'T3.1','doer is at work on local',NULL);
INSERT INTO "events" VALUES(18,1.79908238077733016006e+09,'started',1,'T1.1','doer is at work on local',NULL);
INSERT INTO "events" VALUES(19,1.79908238077733016006e+09,'started',4,'T4.1','doer is at work on local',NULL);
INSERT INTO "events" VALUES(20,1.79908238077733016006e+09,'claimed',8,'T8.1','doer says it is done',NULL);
INSERT INTO "events" VALUES(21,1.79908238084539294238e+09,'claimed',3,'T3.1','doer says it is done',NULL);
INSERT INTO "events" VALUES(22,1.79908238087236618989e+09,'verified',8,'T8.1','passed its acceptance command','{"record": 5}');
INSERT INTO "events" VALUES(23,1.79908238087989449504e+09,'claimed',1,'T1.1','doer says it is done',NULL);
INSERT INTO "events" VALUES(24,1.79908238087989449504e+09,'blocked',4,NULL,'doer asks: Which rate?','{"fix": "radar task answer T4 ''YOUR ANSWER''"}');
INSERT INTO "events" VALUES(25,1.79908238093626904495e+09,'sent_back',3,'T3.1','`test -f never` exits with 1.','{"charged": true}');
INSERT INTO "events" VALUES(26,1.79908238095565366741e+09,'dispatched',3,'T3.2','attempt 2 of 6 goes to doer on local',NULL);
INSERT INTO "events" VALUES(27,1.79908238098521065708e+09,'verified',1,'T1.1','passed its acceptance command','{"record": 7}');
INSERT INTO "events" VALUES(28,1.79908238113379740719e+09,'landed',1,'T1.1','landed as c6f6b26f8a6c','{"commit": "c6f6b26f8a6ca8742a6bd7a499ef48f7a6c05db2", "tip": "c6f6b26f8a6ca8742a6bd7a499ef48f7a6c05db2"}');
INSERT INTO "events" VALUES(29,1.79908238113379740719e+09,'landed',8,'T8.1','landed as 8759ab28c544','{"commit": "8759ab28c544f6ddd7ac758865d88bcb18d128f4", "tip": "c6f6b26f8a6ca8742a6bd7a499ef48f7a6c05db2"}');
INSERT INTO "events" VALUES(30,1.79908238128116345407e+09,'started',3,'T3.2','doer is at work on local',NULL);
INSERT INTO "events" VALUES(31,1.79908238128116345407e+09,'claimed',3,'T3.2','doer says it is done',NULL);
INSERT INTO "events" VALUES(32,1.79908238134245896345e+09,'sent_back',3,'T3.2','`test -f never` exits with 1.','{"charged": true}');
INSERT INTO "events" VALUES(33,1.79908238135017275807e+09,'dispatched',2,'T2.1','attempt 1 of 6 goes to doer on local',NULL);
INSERT INTO "events" VALUES(34,1.79908238140528440479e+09,'dispatched',3,'T3.3','attempt 3 of 6 goes to doer on local',NULL);
INSERT INTO "events" VALUES(35,1.7990823817130212784e+09,'started',2,'T2.1','doer is at work on local',NULL);
INSERT INTO "events" VALUES(36,1.7990823817130212784e+09,'started',3,'T3.3','doer is at work on local',NULL);
INSERT INTO "events" VALUES(37,1.7990823817130212784e+09,'claimed',2,'T2.1','doer says it is done',NULL);
INSERT INTO "events" VALUES(38,1.79908238176976871492e+09,'claimed',3,'T3.3','doer says it is done',NULL);
INSERT INTO "events" VALUES(39,1.79908238184218549722e+09,'verified',2,'T2.1','passed its acceptance command','{"record": 12}');
INSERT INTO "events" VALUES(40,1.79908238188248014452e+09,'sent_back',3,'T3.3','`test -f never` exits with 1.','{"charged": true}');
INSERT INTO "events" VALUES(41,1.79908238190418028829e+09,'dispatched',3,'T3.4','attempt 4 of 6 goes to doer on local',NULL);
INSERT INTO "events" VALUES(42,1.79908238201147127155e+09,'landed',2,'T2.1','landed as 125695034ab6','{"commit": "125695034ab63bc48de83df32249289e541b01f6", "tip": "125695034ab63bc48de83df32249289e541b01f6"}');
INSERT INTO "events" VALUES(43,1.79908238227817606925e+09,'started',3,'T3.4','doer is at work on local',NULL);
INSERT INTO "events" VALUES(44,1.79908238227817606925e+09,'claimed',3,'T3.4','doer says it is done',NULL);
INSERT INTO "events" VALUES(45,1.79908238233318161971e+09,'sent_back',3,'T3.4','`test -f never` exits with 1.','{"charged": true}');
INSERT INTO "events" VALUES(46,1.79908238237317681315e+09,'dispatched',3,'T3.5','attempt 5 of 6 goes to doer on local',NULL);
INSERT INTO "events" VALUES(47,1.79908238267303085327e+09,'started',3,'T3.5','doer is at work on local',NULL);
INSERT INTO "events" VALUES(48,1.79908238267303085327e+09,'claimed',3,'T3.5','doer says it is done',NULL);
INSERT INTO "events" VALUES(49,1.79908238272212553021e+09,'sent_back',3,'T3.5','`test -f never` exits with 1.','{"charged": true}');
INSERT INTO "events" VALUES(50,1.79908238274297118189e+09,'dispatched',3,'T3.6','attempt 6 of 6 goes to doer on local',NULL);
INSERT INTO "events" VALUES(51,1.79908238304448080059e+09,'started',3,'T3.6','doer is at work on local',NULL);
INSERT INTO "events" VALUES(52,1.79908238304448080059e+09,'claimed',3,'T3.6','doer says it is done',NULL);
INSERT INTO "events" VALUES(53,1.79908238308164024352e+09,'sent_back',3,'T3.6','`test -f never` exits with 1.','{"charged": true}');
INSERT INTO "events" VALUES(54,1.79908238308164024352e+09,'blocked',3,NULL,'All 6 attempts failed. The last: `test -f never` exits with 1.','{"fix": "radar task reopen T3 --reason ''try again''"}');
INSERT INTO "events" VALUES(55,1.79908238308542370795e+09,'run_ended',NULL,NULL,'the run ended',NULL);
INSERT INTO "events" VALUES(56,1.79908238349062061306e+09,'edited',5,NULL,'root changed accept',NULL);
INSERT INTO "events" VALUES(57,1.79908238397410178179e+09,'opened',9,NULL,'opened',NULL);
INSERT INTO "events" VALUES(58,1.79908238444658303265e+09,'run_started',NULL,NULL,'a run started',NULL);
INSERT INTO "events" VALUES(59,1.79908238458717417715e+09,'dispatched',9,'T9.1','attempt 1 of 6 goes to doer on local',NULL);
INSERT INTO "events" VALUES(60,1.79908238483385705952e+09,'started',9,'T9.1','doer is at work on local',NULL);
INSERT INTO "events" VALUES(61,1.79908238483385705952e+09,'claimed',9,'T9.1','doer says it is done',NULL);
INSERT INTO "events" VALUES(62,1.79908238488220906256e+09,'verified',9,'T9.1','passed its acceptance command','{"record": 21}');
INSERT INTO "events" VALUES(63,1.79908238488703942298e+09,'held',9,NULL,'It waits for your review: see `radar task diff T9`.','{"fix": "radar task done T9 --evidence reviewed"}');
INSERT INTO "events" VALUES(64,1.79908238489955139153e+09,'run_ended',NULL,NULL,'the run ended',NULL);
INSERT INTO "events" VALUES(65,1.79908238532140803342e+09,'opened',10,NULL,'opened',NULL);
INSERT INTO "events" VALUES(66,1.79908238568363761902e+09,'opened',11,NULL,'opened',NULL);
INSERT INTO "events" VALUES(67,1.79908238643549561503e+09,'dispatched',11,'T11.1','attempt 1 of 6 goes to doer on local',NULL);
INSERT INTO "events" VALUES(68,1.79908238721146607405e+09,'dispatched',10,'T10.1','attempt 1 of 6 goes to limited on local',NULL);
INSERT INTO "events" VALUES(69,1.79908238787982320788e+09,'started',11,'T11.1','doer is at work on local',NULL);
INSERT INTO "events" VALUES(70,1.79908238787982320788e+09,'started',10,'T10.1','limited is at work on local',NULL);
INSERT INTO "events" VALUES(71,1.79908238788414597507e+09,'fault',10,'T10.1','no attempt is charged: The agent got SIGKILL from outside.','{"fault": "killed"}');
INSERT INTO "events" VALUES(72,1.79908238788414597507e+09,'paused',NULL,NULL,'host local is paused: The agent got SIGKILL from outside.','{"resource": "host local", "fault": "killed", "fix": null, "until": 1799082389.121628}');
INSERT INTO "events" VALUES(73,1.79908238830027937885e+09,'parked',10,NULL,'stopped by hand',NULL);
CREATE TABLE fleet (
    one INTEGER PRIMARY KEY CHECK (one = 1),
    id TEXT NOT NULL,  -- names this registry's folder on every host
    latch TEXT CHECK (latch IN ('stop', 'drain')),
    tick_at REAL,  -- when a driver last went round its loop
    notified INTEGER NOT NULL DEFAULT 0  -- the last event that notifications have dealt with
);
INSERT INTO "fleet" VALUES(1,'5f0e2c8ae4a9',NULL,1.79908238444658303265e+09,0);
CREATE TABLE hosts (
    name TEXT PRIMARY KEY,
    facts TEXT,
    reached_at REAL,
    problem TEXT,  -- null while the last try to reach it succeeded
    fix TEXT
);
INSERT INTO "hosts" VALUES('local','{"agents":[],"path":"/usr/bin:/bin","python":"3.11.7","git":"2.39.5","psutil":true,"cpus":2,"memory_free":24534069248,"disk_free":80048508928}',1.79908238786751222609e+09,NULL,NULL);
CREATE TABLE landing_members (
    landing INTEGER NOT NULL REFERENCES landings,
    task INTEGER NOT NULL REFERENCES tasks,
    commit_id TEXT NOT NULL,  -- the member's commit in the train
    PRIMARY KEY (landing, task)
) WITHOUT ROWID;
INSERT INTO "landing_members" VALUES(1,1,'c6f6b26f8a6ca8742a6bd7a499ef48f7a6c05db2');
INSERT INTO "landing_members" VALUES(1,8,'8759ab28c544f6ddd7ac758865d88bcb18d128f4');
INSERT INTO "landing_members" VALUES(2,2,'125695034ab63bc48de83df32249289e541b01f6');
CREATE TABLE landings (
    id INTEGER PRIMARY KEY,
    project TEXT NOT NULL REFERENCES projects ON UPDATE CASCADE,
    old TEXT NOT NULL,
    tip TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'intended' CHECK (state IN ('intended', 'landed', 'void')),
    at REAL NOT NULL
);
INSERT INTO "landings" VALUES(1,'shop','533768876efd1ba940cd2a5c80bbdf0ad52c7c8f','c6f6b26f8a6ca8742a6bd7a499ef48f7a6c05db2','landed',1.79908238111283802981e+09);
INSERT INTO "landings" VALUES(2,'shop','c6f6b26f8a6ca8742a6bd7a499ef48f7a6c05db2','125695034ab63bc48de83df32249289e541b01f6','landed',1.79908238198113107678e+09);
CREATE TABLE list_items (
    file TEXT NOT NULL,
    item TEXT NOT NULL,
    task INTEGER NOT NULL UNIQUE REFERENCES tasks,
    imported TEXT NOT NULL,  -- the item's terms when it was last read
    stale INTEGER NOT NULL DEFAULT 1,  -- changes of state that the file does not show yet
    PRIMARY KEY (file, item)
) WITHOUT ROWID;
INSERT INTO "list_items" VALUES('/example/shop/list.toml','#51346f140253.1',8,'{"project": 573935966, "goal": 2921698481, "accept": 1664170374, "agent": 3751981041, "model": 3751981041, "after": 1580606521, "may_change": 1580606521, "locks": 1580606521, "priority": 4108050209, "pinned": 223132457, "options": 2212875412}',0);
CREATE TABLE notes (
    id INTEGER PRIMARY KEY,
    task INTEGER NOT NULL REFERENCES tasks,
    attempt TEXT NOT NULL REFERENCES attempts,
    text TEXT NOT NULL,
    filed INTEGER NOT NULL DEFAULT 0
);
INSERT INTO "notes" VALUES(1,1,'T1.1','Zoë likes ünïcode',1);
INSERT INTO "notes" VALUES(2,10,'T10.1','Prices are in cents',0);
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
INSERT INTO "pauses" VALUES('','local','','killed','The agent got SIGKILL from outside.',NULL,1,1.79908238788414597507e+09,1.79908238912162804596e+09);
CREATE TABLE pinned_files (
    task INTEGER NOT NULL REFERENCES tasks,
    path TEXT NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (task, path)
);
INSERT INTO "pinned_files" VALUES(2,'pinned.sh',X'74657374202D6620700A');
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
INSERT INTO "steps" VALUES('T1.1',3,1.79908238074439859387e+09,'text','Note recorded.');
INSERT INTO "steps" VALUES('T1.1',4,1.79908238076114511492e+09,'text','Done');
INSERT INTO "steps" VALUES('T10.1',2,1.7990823874362502098e+09,'text','Note recorded.');
INSERT INTO "steps" VALUES('T4.1',2,1.79908238077227544777e+09,'text','Question recorded. End your turn now; you will be resumed with the answer.');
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
    fix TEXT,
    question TEXT,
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
    updated_at REAL NOT NULL,
    CONSTRAINT "a task is verified only by a pass" CHECK (state <> 'verified' OR record NOTNULL),
    CONSTRAINT "a task is done only by a pass or an override"
        CHECK (state <> 'done' OR record NOTNULL OR override NOTNULL),
    CONSTRAINT "only work that passed can land"
        CHECK (landed ISNULL OR (state = 'done' AND record NOTNULL AND override ISNULL))
);
INSERT INTO "tasks" VALUES(1,'shop','do: radar note ''Zoë likes ünïcode''; touch a; echo Done','test -f a',1,'done',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'[]','[]','[]','{}',0,1,1,0,'T1.1','533768876efd1ba940cd2a5c80bbdf0ad52c7c8f','66b89f8271f0d8c90ebbc233ea2a3a9624890a9f',0,'[]',7,NULL,'c6f6b26f8a6ca8742a6bd7a499ef48f7a6c05db2',1.79908238113379740719e+09,NULL,0,1.7990823754403173924e+09,1.79908238113379740719e+09);
INSERT INTO "tasks" VALUES(2,'shop','do: touch p','sh pinned.sh',1,'done',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'[]','["db"]','[]','{}',0,1,1,0,'T2.1','c6f6b26f8a6ca8742a6bd7a499ef48f7a6c05db2','36774c472f6b6506d06958c362db78dc670a4df2',0,'[]',12,NULL,'125695034ab63bc48de83df32249289e541b01f6',1.79908238201147127155e+09,NULL,0,1.79908237592912793162e+09,1.79908238201147127155e+09);
INSERT INTO "tasks" VALUES(3,'shop','do: echo $RADAR_ATTEMPT >c','test -f never',1,'blocked','open','All 6 attempts failed. The last: `test -f never` exits with 1.','radar task reopen T3 --reason ''try again''',NULL,'`test -f never` exits with 1.

$ test -f never
',NULL,'doer',NULL,0,'[]','[]','[]','{}',0,6,1,6,'T3.6','125695034ab63bc48de83df32249289e541b01f6','1215cd94fc9a9a52863c46f5c449e2b29cecc1f5',0,'[]',NULL,NULL,NULL,NULL,NULL,0,1.7990823763703463077e+09,1.79908238308164024352e+09);
INSERT INTO "tasks" VALUES(4,'shop','do: radar ask ''Which rate?''','test -f d',1,'blocked','open','doer asks: Which rate?','radar task answer T4 ''YOUR ANSWER''','Which rate?',NULL,NULL,NULL,NULL,2,'[]','[]','[]','{}',0,1,1,0,NULL,NULL,NULL,0,'[]',NULL,NULL,NULL,NULL,NULL,0,1.79908237683245062835e+09,1.79908238087989449504e+09);
INSERT INTO "tasks" VALUES(5,'shop','do: touch e','test -s e',2,'open',NULL,NULL,NULL,NULL,NULL,'the task was edited (accept)',NULL,NULL,0,'["tests/*"]','[]','[]','{}',1,0,1,0,NULL,NULL,NULL,0,'[]',NULL,NULL,NULL,NULL,NULL,0,1.79908237726571440693e+09,1.79908238349062061306e+09);
INSERT INTO "tasks" VALUES(6,'shop','do: touch f','test -f f',1,'cancelled',NULL,'Not wanted',NULL,NULL,NULL,NULL,NULL,NULL,0,'[]','[]','[]','{}',0,0,1,0,NULL,NULL,NULL,0,'[]',NULL,NULL,NULL,NULL,NULL,0,1.79908237773007249828e+09,1.79908237903237104419e+09);
INSERT INTO "tasks" VALUES(7,'shop','do: touch g','test -f g',1,'done',NULL,'Done elsewhere',NULL,NULL,NULL,NULL,NULL,NULL,0,'[]','[]','[]','{}',0,0,1,0,NULL,NULL,NULL,0,'[]',NULL,NULL,NULL,NULL,'Done elsewhere',0,1.7990823781832892895e+09,1.79908237940757322311e+09);
INSERT INTO "tasks" VALUES(8,'shop','do: touch l','test -f l',1,'done',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'[]','[]','[]','{"ignored": ["list.toml"]}',0,1,1,0,'T8.1','533768876efd1ba940cd2a5c80bbdf0ad52c7c8f','2f7f96bef37d021a0f507b5029b5c90de4799276',0,'[]',5,NULL,'8759ab28c544f6ddd7ac758865d88bcb18d128f4',1.79908238113379740719e+09,NULL,0,1799082378.6063,1.79908238113379740719e+09);
INSERT INTO "tasks" VALUES(9,'shop','do: touch h','test -f h',1,'verified',NULL,'It waits for your review: see `radar task diff T9`.','radar task done T9 --evidence reviewed',NULL,NULL,NULL,NULL,NULL,0,'[]','[]','[]','{}',0,1,1,0,'T9.1','125695034ab63bc48de83df32249289e541b01f6','d95cffa1b6c229492a303ab707f03729ae55458e',0,'[]',21,NULL,NULL,NULL,NULL,0,1.79908238397410178179e+09,1.79908238488703942298e+09);
INSERT INTO "tasks" VALUES(10,'shop','Be killed','test -f i',1,'parked','open','stopped by hand','radar go T10',NULL,NULL,NULL,'limited',NULL,0,'[]','[]','[]','{}',0,1,1,0,NULL,NULL,NULL,0,'[]',NULL,NULL,NULL,NULL,NULL,0,1.79908238532140803342e+09,1.79908238830027937885e+09);
INSERT INTO "tasks" VALUES(11,'shop','do: sleep 600','test -f j',1,'working',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'[]','[]','[]','{}',0,1,1,0,NULL,NULL,NULL,0,'[]',NULL,NULL,NULL,NULL,NULL,0,1.79908238568363761902e+09,1.79908238643549561503e+09);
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
INSERT INTO "verifications" VALUES(1,'shop',1,NULL,'baseline',1,'fail','test -f a','533768876efd1ba940cd2a5c80bbdf0ad52c7c8f','619cc188b92dc9dd2bec95a8d8f93225be5ea19a',1,4.49221909998414048459e-02,'',0,1.79908238052163982389e+09);
INSERT INTO "verifications" VALUES(2,'shop',8,NULL,'baseline',1,'fail','test -f l','533768876efd1ba940cd2a5c80bbdf0ad52c7c8f','619cc188b92dc9dd2bec95a8d8f93225be5ea19a',1,5.09432809999452729243e-02,'',0,1.7990823805390927792e+09);
INSERT INTO "verifications" VALUES(3,'shop',4,NULL,'baseline',1,'fail','test -f d','533768876efd1ba940cd2a5c80bbdf0ad52c7c8f','619cc188b92dc9dd2bec95a8d8f93225be5ea19a',1,5.1342826999871249427e-02,'',0,1.79908238055529546735e+09);
INSERT INTO "verifications" VALUES(4,'shop',3,NULL,'baseline',1,'fail','test -f never','533768876efd1ba940cd2a5c80bbdf0ad52c7c8f','619cc188b92dc9dd2bec95a8d8f93225be5ea19a',1,7.02414849999968282645e-02,'',0,1.79908238056495857243e+09);
INSERT INTO "verifications" VALUES(5,'shop',8,'T8.1','candidate',1,'pass','test -f l','2f7f96bef37d021a0f507b5029b5c90de4799276','d7cff867369b470b482ea9a6d143778951cf3907',0,3.58507109999663953203e-02,'',0,1.79908238087236618989e+09);
INSERT INTO "verifications" VALUES(6,'shop',3,'T3.1','candidate',1,'fail','test -f never','5d63b80530fc904b97a6a0f6719055832c93e577','102d54c74b1550119b7763f8a133690d74d6178c',1,2.3023810000040612067e-02,'',0,1.79908238093626904495e+09);
INSERT INTO "verifications" VALUES(7,'shop',1,'T1.1','candidate',1,'pass','test -f a','66b89f8271f0d8c90ebbc233ea2a3a9624890a9f','a15ced6b4ebfdf075197670775fcbfe54ce82efa',0,2.17809260000194626627e-02,'',0,1.79908238098521065708e+09);
INSERT INTO "verifications" VALUES(8,'shop',8,'T8.1','post-merge',1,'pass','test -f l','c6f6b26f8a6ca8742a6bd7a499ef48f7a6c05db2','45a37916e387559bbef5e189ad3d30872702e5f4',0,1.3721645000032367534e-02,'',0,1.79908238111283802981e+09);
INSERT INTO "verifications" VALUES(9,'shop',1,'T1.1','post-merge',1,'pass','test -f a','c6f6b26f8a6ca8742a6bd7a499ef48f7a6c05db2','45a37916e387559bbef5e189ad3d30872702e5f4',0,2.30178809999870281899e-02,'',0,1.79908238111283802981e+09);
INSERT INTO "verifications" VALUES(10,'shop',3,'T3.2','candidate',1,'fail','test -f never','91676400ff5c2179654804f2d41a8bd41918f368','cad87c6953e4804d05a5943ec4e64e29a9616ee9',1,2.13850759998877038015e-02,'',0,1.79908238134245896345e+09);
INSERT INTO "verifications" VALUES(11,'shop',2,NULL,'baseline',1,'fail','sh pinned.sh','2e73a297f6680e9ac126eae6c4db7f7677dc5e0b','dee4133c5c5ee1aa4d7f9635ae5d31fb3b85389e',1,1.80232610000530257821e-02,'',0,1.79908238147913622853e+09);
INSERT INTO "verifications" VALUES(12,'shop',2,'T2.1','candidate',1,'pass','sh pinned.sh','36774c472f6b6506d06958c362db78dc670a4df2','6030c20aa52d6a0992e88b02a3d8f88330d43cff',0,3.61832870000853290548e-02,'',0,1.79908238184218549722e+09);
INSERT INTO "verifications" VALUES(13,'shop',3,'T3.3','candidate',1,'fail','test -f never','caaef0021101ad2bff36a4fe7c1538de84aa085f','eb67792d36f678c027752c312f2d0ab468b3da56',1,2.46246070000779582187e-02,'',0,1.79908238188248014452e+09);
INSERT INTO "verifications" VALUES(14,'shop',2,'T2.1','post-merge',1,'pass','sh pinned.sh','125695034ab63bc48de83df32249289e541b01f6','6030c20aa52d6a0992e88b02a3d8f88330d43cff',0,3.61832870000853290548e-02,'[run on 36774c472f6b, which has the same tree]
',0,1.79908238198113107678e+09);
INSERT INTO "verifications" VALUES(15,'shop',NULL,NULL,'recheck',NULL,'pass','test -f l','125695034ab63bc48de83df32249289e541b01f6','6030c20aa52d6a0992e88b02a3d8f88330d43cff',0,2.67165870000098948366e-02,'',0,1.79908238198113107678e+09);
INSERT INTO "verifications" VALUES(16,'shop',NULL,NULL,'recheck',NULL,'pass','test -f a','125695034ab63bc48de83df32249289e541b01f6','6030c20aa52d6a0992e88b02a3d8f88330d43cff',0,2.57307869999294780427e-02,'',0,1.79908238198113107678e+09);
INSERT INTO "verifications" VALUES(17,'shop',3,'T3.4','candidate',1,'fail','test -f never','be9bdacb5957714e9d5bdb3c99f97551f62ead4f','4fad430716b5e338fae7d0311556336ca1fef9d9',1,2.12211319999369152355e-02,'',0,1.79908238233318161971e+09);
INSERT INTO "verifications" VALUES(18,'shop',3,'T3.5','candidate',1,'fail','test -f never','8bccbd600a5f84f69a82308f01cb040e718eeba2','89270de27cb24f61f888b41ced17cb6e88f4e5d5',1,2.98087190001297130947e-02,'',0,1.79908238272212553021e+09);
INSERT INTO "verifications" VALUES(19,'shop',3,'T3.6','candidate',1,'fail','test -f never','1215cd94fc9a9a52863c46f5c449e2b29cecc1f5','ca9e41eb216e88c1a66c8675b8f373350c56d34f',1,1.1067808000007062219e-02,'',0,1.79908238308164024352e+09);
INSERT INTO "verifications" VALUES(20,'shop',9,NULL,'baseline',1,'fail','test -f h','125695034ab63bc48de83df32249289e541b01f6','6030c20aa52d6a0992e88b02a3d8f88330d43cff',1,1.98990190001495648175e-02,'',0,1.79908238474591445927e+09);
INSERT INTO "verifications" VALUES(21,'shop',9,'T9.1','candidate',1,'pass','test -f h','d95cffa1b6c229492a303ab707f03729ae55458e','504f3f7c638ef73110b241619e8b51de2ca0d911',0,1.09500019998449715785e-02,'',0,1.79908238488220906256e+09);
CREATE INDEX tasks_ready ON tasks (priority DESC, id) WHERE state = 'open' AND waiting = 0;
CREATE INDEX tasks_unfinished ON tasks (state, project) WHERE landed ISNULL AND override ISNULL;
CREATE INDEX tasks_landed ON tasks (project, landed_at) WHERE landed NOTNULL;
CREATE INDEX tasks_stuck ON tasks (reason, fix) WHERE state = 'open' AND fix NOTNULL;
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
COMMIT;
PRAGMA user_version = 2;
PRAGMA application_id = 1380009042;
